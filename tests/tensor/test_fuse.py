"""A function under @fuse gives what it gave without."""

import collections
import functools
import inspect
import pickle
import subprocess
import sys
import textwrap
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from operands import bytes_in_use, moving_strides

import mshadowpy as ms

Pair = collections.namedtuple("Pair", "first second")
KEPT = {}


def assert_identical(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert_identical(list(actual.items()), list(expected.items()))
    elif isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_identical(*pair)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)
        if isinstance(expected, np.ndarray):
            assert (moving_strides(actual), actual.flags.writeable) == (
                moving_strides(expected),
                expected.flags.writeable,
            )


def define(body):
    names = {"np": np, "Pair": Pair}
    exec(f"def function(x, y):\n {body}", names)
    return names["function"]


def matrices(side):
    return np.random.default_rng(0).integers(1, 9, (2, side, side)).astype("f8")


@pytest.mark.parametrize("side", [3, 150])
@pytest.mark.parametrize(
    "body",
    [
        "return x * y + 1", "return x.sum()", "return x[1, 2]", "return x[1, 2, ...]", "return x.T + 1",
        "return x[::-1, 1]", "return [x + 1, {'a': (x.max(0), 2)}, Pair(y * 2, None), 'text']",
        "return np.broadcast_to(x + 1, (2, *x.shape))", "x += y", "x[1:] = x[:-1] * y[1:]",
        "z = x * 2; x[...] = 0; return z", "z = x + 1; x[...] = z; x *= 2; return z", "x[x > 4] = 0; return x[y > 4]",
        "x[[0, 1]] = y[[1, 0]]", "np.multiply(x, y, out=y)", "np.add.at(x, [0, 0], 1)",
        "z = x + 1; np.asarray(x)[0] = 0; return z, x + 1", "z = np.zeros(x.shape); z += x; z[0] = y[0] * 2; return z",
        "z = np.zeros_like(x); z[1:] = x[:-1]; return z", "return x @ y, x[0] @ y[0], np.einsum('ij,ij', x, y)",
        "x[...] = x @ y", "return np.histogram(x, 4)", "return np.subtract.outer(x[0], y[0])",
        "return np.linalg.qr(x).R", "return x * 2 if x.sum() > y.sum() else y * 2",
        "return isinstance(x, np.ndarray), np.isscalar(x.max())",
        "for i in range(1, 3): x[i, i] -= x[i - 1, i] * y[i, 0]",
        "for _ in range(50): x[1:-1] = np.maximum(x[2:], x[:-2])", "x.sort(); return x.cumsum(0)",
        "return x.astype('>f4'), x[0].tolist(), repr(x.max()), x.copy().reshape(-1)",
        "return np.concatenate([x, y + 1]), np.where(x > 4)", "s = x.sum(); t = s; s += 1; return s, t",
        "return Pair(x + 1, 2.5)", "return [x * 2, None, x.max(), y]", "return np.nonzero(x > 4)",
        "z = np.sort(x); return z, z[0]", "return np.frexp(x)", "return np.unique_counts(x)",
    ],
)  # fmt: skip
def test_results_and_writes_are_numpys(body, side):
    ours, theirs, function = matrices(side), matrices(side), define(body)
    assert_identical(ms.fuse(function)(ours[0], y=ours[1]), function(*theirs))
    assert_identical(ours, theirs)


@pytest.mark.parametrize(
    "split",
    [lambda a: (a, a), lambda a: (a[1:], a[:-1]), lambda a: (a[:-1], a[1:]), lambda a: (a[::2], a[1::2]),
     lambda a: (a, a[::-1]), lambda a: (a[:700], a[300:]), lambda a: (a, np.broadcast_to(a[5:6], a.shape))],
)  # fmt: skip
def test_overlapping_arguments_see_each_others_writes(split):
    function = define("before = y + 0; x += y; after = y + 0; x[...] = 1; return before, after, y + 0")
    ours, theirs = np.arange(1000.0), np.arange(1000.0)
    assert_identical(ms.fuse(function)(*split(ours)), function(*split(theirs)))
    assert_identical(ours, theirs)


def test_an_argument_comes_back_as_itself_and_its_views_as_views():
    x = np.zeros(9)
    same, view, (again,) = ms.fuse(lambda x: (x, x[1:], [x]))(x)
    view[0] = 1
    assert same is again is x
    assert x[1] == 1


def test_arguments_are_borrowed_and_fuse_into_one_pass():
    @ms.fuse
    def step(w, g):
        change = 0.1 * (g + 0.01 * w)
        seen = ms.explain(change).passes, bytes_in_use()
        del change
        w -= 0.1 * (g + 0.01 * w)
        return seen

    before = bytes_in_use()
    assert step(np.ones(9999), np.ones(9999)) == (1, before)


@pytest.mark.parametrize(
    "argument", [np.ma.array([1]), np.array(["a"]), np.ones(2, ">f8"), [np.ones(2)], "text"], ids=repr
)
def test_anything_but_a_plain_ndarray_passes_through(argument):
    assert ms.fuse(lambda x: x is argument)(argument)


def test_a_write_through_the_argument_object_raises_only_during_the_call():
    x = np.zeros(3)
    with pytest.raises(ValueError, match="read-only"):
        ms.fuse(lambda _: x.fill(1))(x)
    x.fill(2)
    assert x[0] == 2


def test_a_read_only_argument_stays_read_only():
    x = np.zeros(3)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        ms.fuse(lambda x: x.fill(1))(x)
    assert not ms.fuse(lambda x: x[1:])(x).flags.writeable
    assert not x.flags.writeable


@pytest.mark.parametrize("error", [None, ZeroDivisionError, KeyboardInterrupt])
def test_whatever_escapes_no_longer_depends_on_the_argument(error):
    escaped, x = collections.deque(), np.ones(1000)

    @ms.fuse
    def leak(x):
        escaped.extend([x + 1, x[1:]])
        if error:
            raise error

    if error:
        with pytest.raises(error):
            leak(x)
    else:
        leak(x)
    later = escaped[1] + 1
    x.fill(7)
    assert (escaped[0][0], later[0], escaped[1][0]) == (2, 2, 7)


def test_results_left_in_objects_closures_and_globals_are_ndarrays():
    state, log, latest = types.SimpleNamespace(), [], None

    @ms.fuse
    def step(state, x):
        nonlocal latest
        state.x, latest, KEPT["step"] = x + 1, x + 2, x + 3
        log.append(x + 4)

    step(state, np.zeros(2))
    assert_identical([state.x, latest, KEPT.pop("step"), *log], [np.full(2, n) for n in (1.0, 2.0, 3.0, 4.0)])


def test_that_holds_when_the_call_also_drops_a_tensor():
    state = types.SimpleNamespace(x=ms.zeros(2))
    ms.fuse(lambda state, x: setattr(state, "x", x + 1))(state, np.zeros(2))
    assert type(state.x) is np.ndarray


def test_nested_and_recursive_calls():
    @ms.fuse
    def halve(x):
        if len(x) == 1:
            x += 1
            return x.sum()
        before = x * 1
        return halve(x[: len(x) // 2]) + halve(x[len(x) // 2 :]) + ms.fuse(np.max)(before)

    ours, theirs = np.arange(8.0), np.arange(8.0) + 1
    assert_identical(halve(ours), np.float64(36 + 7 + 3 + 7 + 1 + 3 + 5 + 7))
    assert_identical(ours, theirs)


def test_a_nested_call_on_the_outer_argument_by_another_name():
    memory = np.ones(1000)
    part = memory[10:]

    @ms.fuse
    def outer(x):
        before = x * 2
        ms.fuse(lambda y: y.fill(5))(part)
        return before, x * 2

    assert [result[-1] for result in outer(memory)] == [2, 10]


def test_tensors_in_give_tensors_out_and_an_export_keeps_the_write_rule():
    x = ms.ones(1000).eval()
    double = ms.fuse(lambda x: x * 2)
    assert type(double(x)) is ms.Tensor

    @ms.fuse
    def update(array):
        before = array * 2
        x.fill(0)
        return before

    assert update(x.numpy())[0] == 2


def test_results_can_be_fed_back_without_growing_memory():
    step, x = ms.fuse(lambda x: (x + 1)[:]), np.zeros(1000)
    before = bytes_in_use()
    for _ in range(5000):
        x = ms.fuse(lambda x: x[:])(step(x))
    assert x[0] == 5000
    assert bytes_in_use() - before <= x.nbytes


def test_threads_borrow_one_array_at_once():
    shared, function = np.arange(100_001.0), ms.fuse(lambda x, n: ((x * n).max(), x + n))
    with ThreadPoolExecutor(6) as pool:
        for number, result in enumerate(pool.map(functools.partial(function, shared), range(60))):
            assert_identical(result, (np.float64(100_000 * number), shared + number))
    assert shared.flags.writeable


def test_other_threads_are_outside_the_call():
    with ThreadPoolExecutor(1) as pool:
        assert ms.fuse(lambda: pool.submit(lambda: type(ms.ones(2).sum())).result())() is ms.Tensor


def test_methods_keep_their_binding_and_their_names():
    class Scaler:
        factor = 3

        @ms.fuse
        def scale(self, x):
            """Scale."""
            return x * self.factor

        @ms.fuse
        @classmethod
        def by_class(cls, x):
            return x * cls.factor

    assert_identical([Scaler().scale(np.ones(2)), Scaler.by_class(np.ones(2))], [np.full(2, 3.0)] * 2)
    assert (Scaler.scale.__name__, Scaler.scale.__doc__) == ("scale", "Scale.")


def test_a_fused_form_of_another_function_pickles():
    assert_identical(pickle.loads(pickle.dumps(ms.fuse(np.square)))(np.full(2, 3)), np.full(2, 9))


def test_a_scripts_fused_function_reaches_other_processes(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        textwrap.dedent("""
        import multiprocessing, subprocess, sys
        import cloudpickle, numpy as np, mshadowpy as ms

        @ms.fuse
        def halved(x, times=2, *, by=2):
            return halved(x / by, times - 1) if times else x

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(*pool.apply(halved, (np.full(2, 8.0),)), flush=True)
            code = "import pickle, sys, numpy; print(*pickle.load(sys.stdin.buffer)(numpy.full(2, 4.0)))"
            subprocess.run([sys.executable, "-c", code], input=cloudpickle.dumps(halved), check=True)
        """)
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stdout.split() == ["2.0", "2.0", "1.0", "1.0"], done.stderr


def test_a_fused_function_keeps_its_name_signature_and_help():
    def scaled(x, /, by=2):
        """Multiply."""
        return x * by

    fused = ms.fuse(scaled)
    assert (fused.__name__, fused.__doc__) == ("scaled", "Multiply.")
    assert inspect.signature(fused) == inspect.signature(scaled)
    assert_identical(fused.__call__(np.ones(2), by=np.full(2, 3.0)), np.full(2, 3.0))


def test_generators_and_coroutines_are_refused():
    def generator():
        yield

    async def coroutine():
        pass

    for function in (generator, coroutine, None):
        with pytest.raises(TypeError, match="fuse"):
            ms.fuse(function)


@pytest.mark.parametrize("shape", [(9,), (9, 4), (9, 2, 3)])
@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
def test_numpy_shuffles_an_argument_as_it_does_an_ndarray(shape, generator):
    def mix(x):
        before = x * 2
        generator(1).shuffle(x)
        for row in x.reshape(9, -1):
            row += 1
        return before

    ours, theirs = (np.arange(np.prod(shape), dtype=float).reshape(shape) for _ in range(2))
    np.testing.assert_array_equal(ms.fuse(mix)(ours), mix(theirs))
    np.testing.assert_array_equal(ours, theirs)


def test_annotations_are_the_functions_and_stay_unevaluated():
    @ms.fuse
    def scaled(x: Later) -> float:
        return x * 2

    class Later:
        pass

    assert scaled.__annotations__ == {"x": Later, "return": float}
