"""Every function that NumPy lets an array type override, on a few plain forms of call, with and without `@fuse`."""

import numpy as np
import pytest
from numpy.testing.overrides import get_overridable_numpy_array_functions, get_overridable_numpy_ufuncs

import mshadowpy as ms
from bench.fuzz.verdicts import Margin, difference

WRITE_FILES = ("save", "savez", "savez_compressed", "savetxt")
UNSPECIFIED = ("empty_like",)
MODULES = (np, np.linalg, np.fft, np.emath, np.lib.stride_tricks)
OVERRIDABLE = {*get_overridable_numpy_array_functions(), *get_overridable_numpy_ufuncs()}
FUNCTIONS = {
    f"{module.__name__}.{name}": function
    for module in MODULES
    for name, function in vars(module).items()
    if callable(function) and function in OVERRIDABLE and name[0] != "_" and name not in WRITE_FILES + UNSPECIFIED
    if not isinstance(function, type) and "like=" not in (function.__doc__ or "")[:300]
}
ARRAYS = {
    "m": np.array([[4.0, 1, 0.5], [1, 3, -1], [0.5, -1, 5]]),
    "v": np.array([0.25, -2, 1.5], "f4"),
    "i": np.array([2, 0, 1]),
    "b": np.array([True, False, True]),
}
FORMS = [*ARRAYS, "m, m", "m, v", "v, v", "i, i", "m, i", "b, v", "m, 1", "v, 2", "[m, m]", "v, i, v", "m, b, 1"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", FORMS)
def test_a_call_that_numpy_takes_gives_its_results_and_its_writes(form):
    faults, taken = [], 0
    for name, function in FUNCTIONS.items():
        call = eval(f"lambda m, v, i, b: (function({form}), m, v, i, b)", {"function": function})
        try:
            expected = call(*(array.copy() for array in ARRAYS.values()))
        except Exception:
            continue
        taken += 1
        for route, actual in (("tensors", call), ("fuse", ms.fuse(call))):
            operands = [array.copy() if route == "fuse" else ms.asarray(array) for array in ARRAYS.values()]
            try:
                fault = difference(actual(*operands), expected, Margin(16, 16), strides=False)
            except Exception as error:
                fault = repr(error)
            faults += [f"{name}({form}) on {route}: {fault}"] * bool(fault)
    assert not faults, "\n".join(faults)
    assert taken > 20
