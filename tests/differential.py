"""Runs one piece of code on ndarrays and on tensors, and compares the results or the errors."""

import numpy as np
import pytest
from checks import assert_same
from operands import moving_strides

import mshadowpy as ms

ERRORS = (np.exceptions.AxisError, OverflowError, ZeroDivisionError, IndexError, TypeError, ValueError)


def both(function, *pairs):
    """Call on the first and on the second of each pair. Return the results, or None if both raise the same error."""
    try:
        with np.errstate(all="ignore"):
            expected = function(*(array for _, array in pairs))
    except ERRORS as error:
        with pytest.raises(next(kind for kind in ERRORS if isinstance(error, kind))):
            function(*(tensor for tensor, _ in pairs))
        return None
    return function(*(tensor for tensor, _ in pairs)), expected


def is_hashable(value):
    try:
        hash(value)
    except TypeError:
        return False
    return True


def assert_equivalent(actual, expected):
    """Tensors for arrays, with their strides; values for scalars; anything else equal."""
    if isinstance(expected, tuple | list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_equivalent(*pair)
    elif type(expected) is np.ndarray or isinstance(expected, np.generic):
        assert_same(actual, expected)
        assert moving_strides(actual) == moving_strides(expected)
        assert is_hashable(actual) == isinstance(expected, np.generic)
    else:
        assert type(actual) is type(expected)
        assert actual == expected


def assert_like_numpy(source, **arrays):
    """Run an expression or a statement on named arrays. Its result, and the arrays afterwards, must be NumPy's."""
    try:
        code = compile(source, "<case>", "eval")
    except SyntaxError:
        code = compile(source, "<case>", "exec")
    ours = {name: ms.asarray(array) for name, array in arrays.items()}
    theirs = {name: array.copy("K") for name, array in arrays.items()}
    results = both(lambda names: eval(code, {"np": np, **names}), (ours, theirs))
    if results is not None:
        assert_equivalent(*results)
    for name in arrays:
        assert_same(ours[name], theirs[name])
