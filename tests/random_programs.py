"""Runs a random program on tensors and on ndarrays, step by step, and compares whatever it can still reach."""

import math
import operator
import random

import numpy as np
from checks import REALS, assert_same, random_array

import mshadowpy as ms

BINARY = [
    "add", "sub", "mul", "add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "ge", "eq", "and_", "or_", "xor",
    "lshift", "rshift",
]  # fmt: skip
IN_PLACE = ["iadd", "isub", "imul", "iadd", "itruediv", "ifloordiv", "ixor"]
UNARY = ["negative", "absolute", "sqrt", "square", "floor", "isnan", "logical_not", "sign", "spacing"]
EXTENTS = [1, 2, 3, 3, 4, 5, 8, 9, 16, 17, 33, 70]
MAX_SIZE = 400_000


class Program:
    """`pairs` holds each variable twice: as a tensor and as an ndarray. Steps are logged for the failure's message."""

    def __init__(self, seed, dtypes=REALS, device="cpu"):
        self.device = device
        self.random = random.Random(seed)
        self.rng = np.random.default_rng(seed)
        self.dtypes = [self.random.choice([*dtypes, "f4", "f8", "f4", "i4"]) for _ in range(2)]
        self.shape = self.new_shape()
        self.pairs = []
        self.log = []

    def new_shape(self):
        shape = [self.random.choice(EXTENTS) for _ in range(self.random.choice([1, 2, 2, 2, 3, 3, 4]))]
        if self.random.random() < 0.3:
            shape[self.random.randrange(len(shape))] = self.random.choice([0, 257, 700, 4100, 9001])
        if len(shape) > 1 and self.random.random() < 0.3:
            shape[0] = shape[-1]
        return tuple(shape) if math.prod(shape) <= MAX_SIZE else self.new_shape()

    def create(self):
        shape = self.shape
        if self.random.random() < 0.3:
            shape = tuple(self.random.choice([1, n]) for n in shape)[self.random.randint(0, len(shape)) :]
        array = random_array(self.rng, shape, self.random.choice(self.dtypes))
        kind = self.random.choice(["container", "container", "C", "C", "F"])
        self.log.append(f"{kind} {shape} {array.dtype}")
        if kind == "container":
            self.pairs.append((ms.TensorContainer(shape, array, device=self.device), array))
        else:
            array = np.array(array, order=kind)
            self.pairs.append((ms.asarray(array, device=self.device), array))

    def both(self, name, function, *pairs):
        """Return the pair of results, or None if both sides raise."""
        self.log.append(f"{name} {[(np.shape(b), getattr(b, 'strides', b)) for _, b in pairs]}")
        try:
            expected = function(*(array for _, array in pairs))
        except (TypeError, ValueError, OverflowError, IndexError) as error:
            kind = next(kind for kind in (TypeError, ValueError, OverflowError, IndexError) if isinstance(error, kind))
            try:
                function(*(tensor for tensor, _ in pairs))
            except (TypeError, ValueError, OverflowError, IndexError):
                return None
            raise AssertionError(f"NumPy raises {kind.__name__}: {error}") from None
        return function(*(tensor for tensor, _ in pairs)), expected

    def view(self, pair):
        shape = pair[1].shape
        choice = self.random.random()
        if not shape or choice < 0.35:
            return pair
        if choice < 0.5:
            axes = self.random.sample(range(len(shape)), len(shape))
            return self.both(f"transpose {axes}", lambda x: x.transpose(axes), pair)
        if choice < 0.6 and not isinstance(pair[0], ms.TensorContainer) and pair[0].strides == pair[1].strides:
            new = self.random.choice([(-1,), shape[::-1], (shape[0], -1), (-1, shape[-1]), self.shape])
            return self.both(f"reshape {new}", lambda x: x.reshape(new), pair) or pair
        kinds = [slice(None)] * 5 + [
            slice(None, None, -1),
            slice(1, None),
            slice(None, -1),
            slice(None, None, 2),
            0,
            None,
        ]
        index = (*(self.random.choice(kinds) for _ in shape), ...)
        return self.both(f"index {index}", lambda x: x[index], pair) or pair

    def operand(self, like=None, depth=0):
        """Return a variable, a view or an expression; if it can, one that broadcasts to the shape `like`."""
        for _ in range(12):
            pair = self.expression(depth + 1) if self.random.random() < 0.5 - 0.15 * depth else None
            pair = self.view(pair or self.random.choice(self.pairs))
            shape = pair[1].shape
            if like is None or (
                len(shape) <= len(like) and all(a in (1, b) for a, b in zip(shape[::-1], like[::-1], strict=False))
            ):
                if self.random.random() < 0.05 and like is not None and self.device == "cpu":
                    return np.array(pair[1]), pair[1]
                return pair
        number = self.random.choice([2, -3, 0.5, 1.7, 0, True, np.float32(3), np.int16(5)])
        return number, number

    def expression(self, depth=0):
        first = self.operand(None, depth)
        choice = self.random.random()
        if choice < 0.55:
            name = self.random.choice(BINARY)
            pairs = [first, self.operand(first[1].shape, depth)]
            self.random.shuffle(pairs)
            return self.both(name, getattr(operator, name), *pairs)
        if choice < 0.67:
            name = self.random.choice(UNARY if self.device == "cpu" else UNARY[:-1])  # a GPU has no spacing
            return self.both(name, getattr(np, name), first)
        if choice < 0.74:
            others = [self.operand(first[1].shape, depth) for _ in range(2)]
            if self.device != "cpu" and any(type(each) is int and each < 0 for each, _ in others):
                return None  # beside an unsigned dtype, only NumPy takes that
            return self.both("where", lambda c, a, b: np.where(c > 0, a, b), first, *others)
        if choice < 0.8:
            dtype = self.random.choice(["f4", "f8", "?"] if first[1].dtype.kind == "f" else self.dtypes)
            return self.both(f"astype {dtype}", lambda x: x.astype(dtype), first)
        return self.reduction(first)

    def reduction(self, pair):
        """Only those whose result does not depend on the order, since ours is not NumPy's."""
        ndim, is_float = pair[1].ndim, pair[1].dtype.kind == "f"
        name = self.random.choice(
            ["max", "min", "any", "argmax", "argmin", *(() if is_float else ("sum", "sum", "prod"))]
        )
        axis = tuple(self.random.sample(range(ndim), self.random.randint(0, ndim)))
        axis = (axis[0] if axis else None) if name.startswith("arg") else axis
        keepdims, centre = self.random.random() < 0.6, self.random.random() < 0.5

        def reduce(x):
            result = getattr(x, name)(axis=axis, keepdims=keepdims)
            result = result + 0 if is_float else result  # which of two zeros is the greater is left open
            return x - result if keepdims and centre else result

        return self.both(f"{name} {axis} {keepdims} {centre}", reduce, pair)

    def target(self):
        pair = self.view(self.random.choice(self.pairs))
        return pair if isinstance(pair[1], np.ndarray) else None

    def value_for(self, target):
        pair = self.operand(target[1].shape)
        if np.result_type(pair[1]).kind == "f" and target[1].dtype.kind in "iu":
            return 7, 7  # a float out of an integer's range has no one answer
        return pair

    def write(self):
        target = self.target()
        if target is None:
            return
        choice = self.random.random()
        if choice < 0.25:
            name = self.random.choice(["add", "sub", "mul"])

            def update(x, y):
                x += getattr(operator, name)(x, y) * y

            self.both(f"update {name}", update, target, self.operand(target[1].shape))
        elif choice < 0.5:
            name = self.random.choice(IN_PLACE)
            self.both(name, getattr(operator, name), target, self.operand(target[1].shape))
        elif choice < 0.85:
            value = self.value_for(target)
            self.both(
                "set",
                lambda x, y: x.__setitem__(..., y if isinstance(x, ms.Tensor) else np.array(y, x.dtype)),
                target,
                value,
            )
        else:
            targets = [target, self.target() or target]
            values = [self.value_for(each) for each in targets]
            self.both("assign", assign, *targets, *values)

    def resize(self):
        position = self.random.randrange(len(self.pairs))
        tensor, array = self.pairs[position]
        if isinstance(tensor, ms.TensorContainer):
            shape = self.random.choice([self.shape, self.shape[::-1], self.shape[1:]])
            self.log.append(f"resize {position} {shape}")
            tensor.resize(shape, 1)
            fresh = (tensor, np.ones(shape, array.dtype))
            self.pairs = [fresh if each is tensor else (each, other) for each, other in self.pairs]

    def step(self):
        choice = self.random.random()
        if len(self.pairs) < 3 or choice < 0.08:
            self.create()
        elif choice < 0.4:
            pair = self.expression() if choice < 0.33 else self.view(self.random.choice(self.pairs))
            if pair is not None and np.size(pair[1]) <= MAX_SIZE:
                self.pairs.append(pair)
        elif choice < 0.72:
            self.write()
        elif choice < 0.76:
            self.resize()
        elif choice < 0.86:
            self.log.append("drop")
            self.pairs.pop(self.random.randrange(len(self.pairs)))
        elif choice < 0.92:
            self.log.append("eval")
            ms.eval(*(tensor for tensor, _ in self.random.sample(self.pairs, 3)))
        else:
            self.log.append("check")
            self.check(*self.random.choice(self.pairs))

    def check(self, tensor, array):
        assert tensor.device == self.device
        assert_same(tensor.to_device("cpu"), array)

    def run(self, steps):
        try:
            with np.errstate(all="ignore"):
                for _ in range(steps):
                    self.step()
                for pair in self.pairs:
                    self.check(*pair)
        except Exception as error:
            error.add_note("\n".join(self.log[-60:]))
            raise


def assign(first, second, *values):
    if isinstance(first, ms.Tensor):
        return ms.assign([first, second], values)
    first[...], second[...] = (np.array(value, x.dtype) for value, x in zip(values, (first, second), strict=True))
    return None
