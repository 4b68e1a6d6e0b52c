"""`@` on a GPU."""

import numpy as np
import pytest
from checks import BFLOAT16, random_array, run_python

import mshadowpy as ms

SHAPES = [
    ((5, 3), (3, 4)), ((3,), (3, 4)), ((5, 3), (3,)), ((3,), (3,)), ((1, 1), (1, 1)), ((5, 1), (1, 4)),
    ((2, 5, 3), (2, 3, 4)), ((2, 5, 3), (3, 4)), ((2, 1, 5, 3), (4, 3, 2)), ((3,), (2, 3, 4)), ((5, 0), (0, 4)),
    ((0, 3), (3, 4)),
]  # fmt: skip
VIEWS = {
    "padded": lambda x: ms.TensorContainer(x.shape, x),
    "by columns": lambda x: x.T.copy().eval().T,
    "padded by columns": lambda x: ms.TensorContainer(x.T.shape, x.T).T,
    "reversed": lambda x: x[::-1, ::-1].copy().eval()[::-1, ::-1],
    "pending": lambda x: x * 1,
}


def check_product(device, a, b, left=None, right=None):
    actual = (ms.asarray(a, device=device) if left is None else left) @ (
        ms.asarray(b, device=device) if right is None else right
    )
    expected = a @ b
    assert (actual.device, actual.dtype, actual.shape) == (device, expected.dtype, expected.shape)
    assert actual.flags.c_contiguous
    tolerance = {"f": 1e-4, "e": 1e-2, "F": 1e-4}.get(expected.dtype.char, 1e-12)
    np.testing.assert_allclose(actual.to_device("cpu"), expected, rtol=tolerance, atol=tolerance)
    return actual


def arrays(*shapes, dtypes=("f4", "f4")):
    rng = np.random.default_rng(0)
    return [random_array(rng, shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]


@pytest.mark.parametrize("dtype", ["f4", "i4"])
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_shapes_follow_numpy(cuda, shapes, dtype):
    product = check_product(cuda, *arrays(*shapes, dtypes=(dtype, dtype)))
    assert product.ndim or isinstance(hash(product), int)


@pytest.mark.parametrize("dtypes", [(each, each) for each in ("f2", "f8", "c8", "c16", "?", "u1", BFLOAT16)], ids=str)
def test_dtypes_follow_numpy(cuda, dtypes):
    check_product(cuda, *arrays((5, 3), (3, 4), dtypes=dtypes))


def test_operands_are_promoted(cuda):
    check_product(cuda, *arrays((5, 3), (3, 4), dtypes=("i4", "f4")))


@pytest.mark.parametrize("first", VIEWS)
@pytest.mark.parametrize("second", VIEWS)
def test_any_strides_work(cuda, first, second):
    a, b = arrays((5, 3), (3, 7))
    check_product(cuda, a, b, VIEWS[first](ms.asarray(a, device=cuda)), VIEWS[second](ms.asarray(b, device=cuda)))


def test_padded_transposed_and_broadcast_operands_are_not_copied(simulated, cuda):
    a, b = (ms.TensorContainer(x.shape, x, device=cuda) for x in arrays((2, 5, 3), (7, 3)))
    before = simulated.counts()
    a @ b.T, ms.dot(a[0], b[0]), np.matmul(b, a.mT)
    after = simulated.counts()
    assert (after["products"] - before["products"], after["launches"] - before["launches"]) == (3, 0)


def test_a_product_can_overwrite_its_factor(cuda):
    a, b = arrays((4, 4), (4, 4))
    x, y = ms.asarray(a, device=cuda), ms.asarray(b, device=cuda)
    x[...] = x @ y
    np.testing.assert_allclose(x.to_device("cpu"), a @ b, rtol=1e-4)


def test_matmul_takes_out(cuda):
    a, b = arrays((5, 3), (3, 4))
    x, y, out = ms.asarray(a, device=cuda), ms.asarray(b, device=cuda), ms.TensorContainer((5, 4), device=cuda)
    assert ms.matmul(x, y, out=out) is out
    with pytest.raises(ValueError, match=r"shape \(4,\), and out \(5, 4\)"):
        ms.matmul(x[0], y, out=out)
    np.testing.assert_allclose(out.to_device("cpu"), a @ b, rtol=1e-4)


@pytest.mark.parametrize("axes", [0, 1, ([0, 2], [2, 0]), (1, -2), ([2, 1, 0], [0, 1, 2])], ids=str)
def test_tensordot_follows_numpy(device, axes):
    a, b = arrays((2, 3, 4), (4, 3, 2), dtypes=("f8", "f8"))
    x, y = ms.asarray(a, device=device), ms.asarray(b, device=device)
    for actual in (ms.tensordot(x, y, axes), np.tensordot(x, y, axes), np.linalg.tensordot(x, y, axes=axes)):
        np.testing.assert_allclose(actual.to_device("cpu"), np.tensordot(a, b, axes), rtol=1e-10, strict=True)
    with pytest.raises(ValueError, match=r"shape"):
        ms.tensordot(x, y, 2)


def test_einsum_is_a_fused_sum_at_any_size(cuda):
    a, b = arrays((5, 3), (5, 3))
    actual = np.einsum("ij,ij->i", ms.asarray(a, device=cuda), ms.asarray(b, device=cuda))
    np.testing.assert_allclose(actual.to_device("cpu"), (a * b).sum(1), rtol=1e-5)


def test_bad_operands_are_refused(cuda):
    x = ms.ones((2, 3), device=cuda)
    with pytest.raises(ValueError, match=r"inner sizes differ, \(2, 3\) and \(2, 3\)"):
        x @ x
    with pytest.raises(ValueError, match="no axes"):
        x @ ms.ones((), device=cuda)
    with pytest.raises(ValueError, match="broadcast"):
        ms.ones((2, 2, 3), device=cuda) @ ms.ones((3, 3, 2), device=cuda)
    with pytest.raises(TypeError, match=r"no form.*to_device"):
        ms.ones((2, 2), "G", device=cuda) @ ms.ones((2, 2), "G", device=cuda)


def test_without_cublas_the_error_names_the_extra(simulated):
    printed = run_python(f"""
        import sys
        from mshadowpy._runtime.cuda import driver
        driver.LIBRARY = {simulated.path!r}
        sys.modules["cuda"] = None
        x = ms.asarray(np.ones((2, 2)), device="cuda")
        try:
            x @ x
        except ImportError as error:
            print(error)
    """)
    assert "mshadowpy[cuda]" in printed
