"""Element-wise operations on tensors, NumPy's arrays and scalars, and Python's numbers."""

import numpy as np

cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from cpython.sequence cimport PySequence_Fast_ITEMS

from mshadowpy._graph.block cimport Block, View, is_array, is_foreign, is_view, is_whole, loop_of, points_to_view
from mshadowpy._graph.layout cimport Layout, copy_layout, result_layout, same_shape
from mshadowpy._graph.nodes cimport map_node
from mshadowpy._graph.shortcuts cimport learn_binary, learn_unary
from mshadowpy._ops.dtypes cimport (
    BOOL, OPERAND_CODES, WEAK_COMPLEX, WEAK_FLOAT, WEAK_INT, DType, is_python_number, scalar_dtype
)
from mshadowpy._ops.loops cimport MAX_OPERANDS, Loop, Operation, find_loop
from mshadowpy._tensor.convert cimport copy_view, pending_view, wrap
from mshadowpy._tensor.evaluate cimport keep_cap, resident
from mshadowpy._tensor.fallback cimport run_numpy
from mshadowpy._tensor.mode cimport finish
from mshadowpy._tensor.rewrites cimport beyond_range_node, division_node, power_node
from mshadowpy._tensor.vectorcall cimport PyVectorcall_NARGS, as_keywords, as_tuple, use_vectorcall
from mshadowpy._tensor.write cimport check_writable, write_node

from mshadowpy._ops.dtypes import as_code
from mshadowpy._ops.table import OPERATORS, Operator
from mshadowpy._runtime.programs import can_run

cnp.import_array()

cdef extern from "Python.h":
    """
    #define ms_call_slot(object, arguments, keywords) Py_TYPE(object)->tp_call((object), (arguments), (keywords))
    """
    object call_slot "ms_call_slot"(PyObject* function, tuple arguments, PyObject* keywords)

cdef enum:
    # A foreign operand is copied, so that the operation can stay pending, if it is this small or this small a share.
    SMALL_OPERAND_BYTES = 256
    SMALL_SHARE = 8

cdef dict by_name = {}, by_ufunc = {}
cdef dict INTEGER_RANGES = {as_code(name): (np.iinfo(name).min, np.iinfo(name).max) for name in "bBhHiIqQ"}
cdef object MISSING = object()


cdef class Function(Operation):
    """An element-wise function. It is lazy, and takes the arguments of NumPy's ufunc of the same name."""

    cdef Loop resolve(self, int key):
        cdef Loop loop = Operation.resolve(self, key)
        if loop is not None and not can_run(loop):
            self.loops[key] = NULL
            return None
        return loop

    def __call__(self, x, y=MISSING, /, out=None, *, dtype=None, where=True, casting=None, order=None):
        cdef PyObject* operands[MAX_OPERANDS]
        third = out
        operands[:] = [<PyObject*>x, <PyObject*>y, <PyObject*>third]
        if self.arity == 3:
            out = None
        elif self.arity == 1 and y is not MISSING:
            out, y = y, MISSING
        elif self.arity == 2 and y is MISSING:
            raise TypeError(f"{self.name} takes 2 operands, and got 1")
        if type(out) is tuple and len(<tuple>out) == 1:
            out = (<tuple>out)[0]
        if dtype is None and where is True and casting is None and order is None:
            result = apply_to_out(self, operands, out)
            if result is not None:
                return result
        mask = None if where is True else where
        given = {"out": out, "dtype": dtype, "casting": casting, "order": order, "where": mask}
        keywords = {name: value for name, value in given.items() if value is not None}
        return run_numpy(self.eager, (x, y, third)[:self.arity], keywords, True)

    @property
    def __name__(self):
        return self.name

    def __reduce__(self):
        return get_function, (self.name,)

    def __repr__(self):
        return f"<mshadowpy function {self.name!r}>"


cdef object apply_to_out(Function function, PyObject** operands, object out):
    if type(out) is tuple and len(<tuple>out) == 1:
        out = (<tuple>out)[0]
    if out is None:
        return apply(function, operands)
    target = wrap(out, True) if cnp.PyArray_CheckExact(out) else out
    return out if is_view(target) and apply_into(<View>target, function, operands, None) is not None else None


cdef object apply_where(Function function, PyObject** operands, object out, object mask):
    """Every element is computed, and those outside the mask are dropped."""
    cdef PyObject* choices[3]
    if type(out) is tuple and len(<tuple>out) == 1:
        out = (<tuple>out)[0]
    target = wrap(out, True) if cnp.PyArray_CheckExact(out) else out
    flags = wrap(mask, True) if cnp.PyArray_CheckExact(mask) else mask
    if not is_view(target) or not is_view(flags) or (<View>flags).layout.dtype.code != BOOL:
        return None
    cdef Loop loop = loop_for(function, operands)
    if loop is None or loop.result is not (<View>target).layout.dtype:
        return None
    cdef View computed = build(function, operands, None)
    if computed is None:
        return None
    choices[:] = [<PyObject*>flags, <PyObject*>computed, <PyObject*>target]
    check_writable(<View>target)
    cdef Block node = node_for(WHERE, choices, None)
    if node is None or not same_shape(<Layout>node.layout, (<View>target).layout):
        return None
    write_node(<View>target, node, computed)
    return out


cdef object apply_as(Function function, PyObject** operands, object dtype):
    """Cast tensors and Python's numbers to the inputs of the loop that gives `dtype`."""
    given = as_tuple(operands, function.arity)
    if function.ufunc is None or dtype is None or not all([is_view(x) or is_python_number(x) for x in given]):
        return None
    kinds = [x.dtype if is_view(x) else type(x) for x in given]
    try:
        loop = function.ufunc.resolve_dtypes((*kinds, None), signature=(*[None] * function.arity, dtype))
    except TypeError:
        return None  # NumPy may have another error to raise first
    if not all([each.kind in "biuf" for each in loop]) or not any([is_view(x) and x.ndim for x in given]):
        return None
    cast = tuple([x.astype(wanted, copy=False) if is_view(x) else x for x, wanted in zip(given, loop)])
    cdef Loop found = loop_for(function, PySequence_Fast_ITEMS(cast))
    fits = found is not None and (*found.inputs, found.output) == loop
    return apply(function, PySequence_Fast_ITEMS(cast)) if fits else None


cdef object call_plainly(Function function, PyObject** arguments, Py_ssize_t count, PyObject* names):
    """Take a call that has only the operands, and perhaps `dtype`, `out`, or `out` and `where`."""
    if names == NULL and count == function.arity:
        return apply(function, arguments)
    if names != NULL and count == function.arity and <tuple>names == ("dtype",):
        return apply_as(function, arguments, <object>arguments[count])
    if names != NULL and count == function.arity < 3 and <tuple>names in (("out", "where"), ("where", "out")):
        swapped = <int>((<tuple>names)[0] == "where")
        return apply_where(function, arguments, <object>arguments[count + swapped],
                           <object>arguments[count + 1 - swapped])
    if names == NULL:
        has_out = count == function.arity + 1
    else:
        has_out = count == function.arity and len(<tuple>names) == 1 and (<tuple>names)[0] == "out"
    if not has_out or function.arity == 3:
        return None
    return apply_to_out(function, arguments, <object>arguments[function.arity])


cdef object call_function(PyObject* function, PyObject** arguments, size_t flagged_count, PyObject* names):
    """The interpreter's way in. The usual call builds no tuple; any other goes on to `__call__`."""
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count)
    result = call_plainly(<Function>function, arguments, count, names)
    if result is not None:
        return result
    keywords = as_keywords(arguments + count, names)
    return call_slot(function, as_tuple(arguments, count), <PyObject*>keywords if names else NULL)


cdef Function register(str name, int arity, object ufunc, object eager):
    cdef Function function = Function(name, arity, ufunc)
    function.eager = eager
    function.vectorcall = <void*>call_function
    use_vectorcall(function, &function.vectorcall)
    by_name[name] = function
    return function


def _eager_erf(x, **keywords):
    """NumPy has no erf, so this takes what the engine does not to a dtype that it does."""
    if keywords:
        raise TypeError(f"erf does not take {', '.join(keywords)} here")
    x = np.asarray(x)
    exact = x.astype(np.float64, casting="same_kind")
    return np.array(ERF(exact), np.sqrt.resolve_dtypes((x.dtype, None))[1])[()]


# NumPy's own ufuncs are pure and never raise, but for an integer to a negative power. Others' are not known to be.
for _ufunc in vars(np).values():
    if type(_ufunc) is np.ufunc and _ufunc.nout == 1 and _ufunc.signature is None and _ufunc not in by_ufunc:
        by_ufunc[_ufunc] = register(_ufunc.__name__, _ufunc.nin, _ufunc, _ufunc)
cdef Function WHERE = register("where", 3, None, np.where)
cdef Function ERF = register("erf", 1, None, _eager_erf)
cdef Function POWER = by_name["power"], MAXIMUM = by_name["maximum"], MINIMUM = by_name["minimum"]
for _name in ("divide", "floor_divide", "remainder"):
    (<Function>by_name[_name]).simplifies = True


cdef Function function_named(str name):
    return by_name[name]


cdef Function function_for(object ufunc):
    return by_ufunc.get(ufunc)


def get_function(str name):
    """Return the element-wise function that has NumPy's name for a ufunc."""
    return by_name[name]


def define_function(str name, inputs, output, define, cost, reference=None):
    """Return a new element-wise function on fixed dtypes, which `define` writes over the primitives.

    Where LLVM cannot run, `reference` computes it at once on ndarrays.
    """
    signature = tuple([np.dtype(dtype) for dtype in (*inputs, output)])
    OPERATORS[name] = Operator(define, "biuf", cost, True, signature)
    return register(name, len(inputs), None, reference)


cdef int other_code(object operand) except -2:
    """The code of an operand that is no view, or -1 if it is no number either."""
    cdef DType dtype
    if type(operand) is bool:
        return BOOL
    if type(operand) is complex:
        return WEAK_COMPLEX
    dtype = scalar_dtype(operand)
    return -1 if dtype is None else dtype.code


cdef inline int operand_key(int count, PyObject** operands, bint* foreign) except -2:
    """The key of the operands' dtypes, or -1 if one is neither a view nor a number."""
    cdef int position, code, key = 0
    for position in range(count - 1, -1, -1):
        if points_to_view(operands[position]):
            code = (<View>operands[position]).layout.dtype.code
            foreign[0] |= (<View>operands[position]).block.writers
        elif operands[position].ob_type == <PyTypeObject*>float:
            code = WEAK_FLOAT
        elif operands[position].ob_type == <PyTypeObject*>int:
            code = WEAK_INT
        else:
            code = other_code(<object>operands[position])
            if code < 0:
                return -1
        key = key * OPERAND_CODES + code
    return key


cdef inline Loop loop_for(Function function, PyObject** operands):
    cdef bint foreign = False
    cdef int key = operand_key(function.arity, operands, &foreign)
    return None if key < 0 else find_loop(function, key)


cdef inline Block node_for(Function function, PyObject** operands, Layout layout):
    cdef Loop loop = loop_for(function, operands)
    if loop is None:
        return None
    if function is POWER:
        return power_node(loop, operands, layout)
    cdef Block node = division_node(loop, operands, layout) if function.simplifies else map_node(loop, operands, layout)
    if node is None:
        return beyond_range_node(function, operands, layout)
    if layout is None and (<Layout>node.layout).ndim and loop_of(node) is loop:
        if function.arity == 1:
            learn_unary(<void*>function, operands[0], 0, node)
        elif function.arity == 2:
            learn_binary(<void*>function, operands[0], operands[1], node)
    return node


cdef View build(Function function, PyObject** operands, Layout layout):
    cdef Block node = node_for(function, operands, layout)
    return None if node is None else pending_view(node)


cdef inline object as_operand(PyObject** operands, int position, int arity):
    """An operand, with a view in the place of an ndarray or a sequence; or None if that is not plain numbers."""
    if position >= arity:
        return MISSING
    operand = <object>operands[position]
    if type(operand) is list or type(operand) is tuple:
        operand = np.asarray(operand)
    if not cnp.PyArray_CheckExact(operand):
        return operand
    # NumPy makes one with no axes of a scalar on the left of a comparison. As a scalar it goes with any device.
    return wrap(operand, True) if cnp.PyArray_NDIM(operand) or not cnp.PyArray_ISNUMBER(operand) else operand[()]


cdef inline object own_copy(object operand):
    if not is_view(operand) or not is_foreign(<View>operand):
        return operand
    return copy_view(<View>operand, copy_layout((<View>operand).layout, (<View>operand).layout.dtype, None))


cdef View apply_to_foreign(Function function, PyObject** operands):
    cdef PyObject* pointers[MAX_OPERANDS]
    cdef void* layouts[MAX_OPERANDS]
    cdef int position, count = 0, arity = function.arity
    cdef Layout layout, largest = None  # of the foreign operands
    a, b, c = as_operand(operands, 0, arity), as_operand(operands, 1, arity), as_operand(operands, 2, arity)
    pointers[:] = [<PyObject*>a, <PyObject*>b, <PyObject*>c]
    cdef Loop loop = loop_for(function, pointers)
    if loop is None:
        return None
    for position in range(arity):
        if points_to_view(pointers[position]):
            layout = (<View>pointers[position]).layout
            layouts[count] = <void*>layout
            count += 1
            if is_foreign(<View>pointers[position]) and (largest is None or layout.size > largest.size):
                largest = layout
    cdef Layout result = result_layout(loop.name, loop.result, layouts, count)
    cdef bint at_once = (largest is not None and largest.size * SMALL_SHARE > result.size
                         and largest.size * largest.dtype.itemsize > SMALL_OPERAND_BYTES)
    if not at_once:
        a, b, c = own_copy(a), own_copy(b), own_copy(c)
        pointers[:] = [<PyObject*>a, <PyObject*>b, <PyObject*>c]
    cdef View view = build(function, pointers, result)
    if at_once and view is not None:
        resident(view)
    return view


cdef object apply_any(Function function, PyObject** operands):
    cdef bint foreign = False
    cdef int key = operand_key(function.arity, operands, &foreign)
    cdef View view
    if key < 0 or foreign:
        view = apply_to_foreign(function, operands)
    else:
        view = build(function, operands, None)
    if view is None or view.layout.ndim or function.arity == 3:  # `where` gives an array even with no axes
        return view
    return finish(view)


cdef object apply_into(View target, Function function, PyObject** operands, View temporary):
    """`function(*operands, out=target)`. `temporary` is an operand that the write may use up, or None."""
    cdef PyObject* pointers[MAX_OPERANDS]
    cdef bint foreign = False
    cdef bint own = operand_key(function.arity, operands, &foreign) >= 0 and not foreign
    cdef int arity = function.arity
    if not own:
        a, b, c = as_operand(operands, 0, arity), as_operand(operands, 1, arity), as_operand(operands, 2, arity)
        pointers[:] = [<PyObject*>a, <PyObject*>b, <PyObject*>c]
        operands = pointers
    check_writable(target)
    cdef Block node = node_for(function, operands, None)
    if node is None:
        return None
    cdef Layout result = <Layout>node.layout, layout = target.layout
    cdef bint at_home = node.device == target.block.device
    if result.dtype is not layout.dtype:
        if not np.can_cast(result.dtype.descr, layout.dtype.descr, "same_kind"):
            raise TypeError(f"Cannot cast ufunc {function.name!r} output from {result.dtype.descr} "
                            f"to {layout.dtype.descr} with casting rule 'same_kind'")
    if not same_shape(result, layout):
        if np.broadcast_shapes(result.shape_tuple(), layout.shape_tuple()) != layout.shape_tuple():
            raise ValueError(f"{function.name}: non-broadcastable output operand with shape {layout.shape_tuple()} "
                             f"doesn't match the broadcast shape {result.shape_tuple()}")
        node = node_for(function, operands, copy_layout(layout, result.dtype, None))
    elif own and result is layout and is_whole(target) and target.block.handles == 1 and at_home:
        # Nothing else shows the target's elements, and they do not exist yet, so this too can wait.
        keep_cap(node)
        target.rebind(node, layout, 0)
        return target
    write_node(target, node, temporary)
    return target


def where(condition, x1=None, x2=None, /):
    """Return `x1` where `condition` holds and `x2` elsewhere; or, given only a condition, the indices where it does."""
    cdef PyObject* operands[3]
    operands[:] = [<PyObject*>condition, <PyObject*>x1, <PyObject*>x2]
    if x1 is None and x2 is None:
        return condition.nonzero() if is_array(operands[0]) else run_numpy(np.where, (condition,), None, True)
    result = apply(WHERE, operands)
    return run_numpy(np.where, (condition, x1, x2), None, True) if result is None else result


cdef inline bint is_plain_bound(object bound) noexcept:
    return (bound is None or is_view(bound) or is_python_number(bound) or isinstance(bound, cnp.generic)
            or cnp.PyArray_CheckExact(bound))


def clip(x, /, min=None, max=None, out=None, **others):
    """Limit the elements of `x` to the interval from `min` to `max`. Either may be None."""
    cdef bint lazy = is_view(x) and not others and is_plain_bound(min) and is_plain_bound(max)
    cdef char kind = (<View>x).layout.dtype.kind if lazy else 0
    if kind in b"iu":  # a Python integer beyond the dtype's range on its side limits nothing
        lowest, highest = INTEGER_RANGES[(<View>x).layout.dtype.code]
        min = None if type(min) is int and min <= lowest else min
        max = None if type(max) is int and max >= highest else max
    if lazy and min is None and max is None and kind != c'b':
        return by_name["positive"](x, out)
    if not lazy or (min is None and max is None):
        return run_numpy(np.clip, (x, min, max), {"out": out, **others}, True)
    if min is None or max is None:
        return MINIMUM(x, max, out) if min is None else MAXIMUM(x, min, out)
    if not (is_python_number(min) and is_python_number(max)
            and (kind == c'f' or (kind in b"iu" and type(min) is int and type(max) is int))):
        x = x.astype(np.result_type(*[getattr(each, "dtype", each) for each in (x, min, max)]), copy=False)
    return MINIMUM(MAXIMUM(x, min), max) if out is None else MINIMUM(MAXIMUM(x, min), max, out)
