"""Comparisons with NumPy, and inputs that are worth comparing on."""

import subprocess
import sys
import textwrap

import ml_dtypes
import numpy as np

import mshadowpy as ms

INTEGERS = [np.dtype(name) for name in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")]
FLOATS = [np.dtype(name) for name in ("f2", "f4", "f8")]
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
REALS = [np.dtype(bool), *INTEGERS, *FLOATS]
DTYPES = [*REALS, BFLOAT16, *map(np.dtype, ("g", "c8", "c16", "G"))]


def assert_same(actual, expected):
    """The same dtype, shape and values, with the sign of a zero. Any NaN equals any other."""
    assert isinstance(actual, ms.Tensor), type(actual)
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype == BFLOAT16:
        actual, expected = actual.astype("f4"), expected.astype("f4")
    for ours, theirs in ((actual.real, expected.real), (actual.imag, expected.imag)):
        wrong = ours != theirs
        if theirs.dtype.kind == "f":
            wrong = (wrong | (np.signbit(ours) != np.signbit(theirs))) & ~(np.isnan(ours) & np.isnan(theirs))
        assert not wrong.any(), f"at {np.argwhere(wrong)[:4].tolist()}: {ours[wrong][:4]} != {theirs[wrong][:4]}"


def awkward_values(dtype):
    """The values of a dtype at which operations go wrong, and some ordinary ones."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        numbers = [0, 1, 2, 3, 7, 8, 31, 32, 63, 64, 100, -1, -2, -7, -100, info.min, info.min + 1, info.max]
        numbers += [info.max - 1, info.max // 2, info.max // 3, 2**24 + 1, 2**53 + 1]
        return np.array([n for n in numbers if info.min <= n <= info.max], dtype)
    if dtype.kind == "c":
        parts = awkward_values(np.finfo(dtype).dtype)[::3]
        values = np.empty((parts.size, parts.size), dtype)
        values.real, values.imag = parts[:, None], parts
        return values.ravel()
    info = ml_dtypes.finfo(dtype)
    sizes = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7.25, 100.3, 255.9, info.max, info.tiny, info.smallest_subnormal, np.inf]
    sizes = np.array(sizes, dtype)
    return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])


def random_array(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        return np.asarray(rng.integers(0 if dtype.kind != "i" else -100, 2 if dtype.kind == "b" else 100, shape, dtype))
    values = rng.normal(size=shape) * 4
    return np.asarray(values + 1j * rng.normal(size=shape) if dtype.kind == "c" else values).astype(dtype)


def run_python(code, env=None, timeout=120):
    """Run code in a new interpreter, with `np` and `ms` imported, and return what it prints."""
    program = "import numpy as np\nimport mshadowpy as ms\n" + textwrap.dedent(code)
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
