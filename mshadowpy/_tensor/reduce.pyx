"""Reductions. Four fold an operation; the others are written with those and with element-wise operations."""

from cpython.number cimport PyNumber_Index
from cpython.object cimport PyObject
from libc.stdint cimport INT16_MAX, INT32_MAX, uint64_t

from mshadowpy._graph.block cimport View, is_foreign, is_view, new_view, own
from mshadowpy._graph.layout cimport MAX_DIMS, Layout, copy_layout, dense_layout, result_layout, same_shape
from mshadowpy._graph.nodes cimport index_node, map_node, reduce_node
from mshadowpy._graph.shortcuts cimport learn_unary, quick_unary
from mshadowpy._ops.dtypes cimport (
    BFLOAT16, BOOL, COMPLEX64, COMPLEX128, FLOAT16, FLOAT32, FLOAT64, INT16, INT32, INT64, UINT8, UINT16, UINT64, DType,
    dtype_at, to_dtype
)
from mshadowpy._ops.loops cimport Loop, cast_loop, uniform_loop
from mshadowpy._ops.order cimport MAX_JOINED_RUN, MIN_OWN_ROW
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport is_complex_in_memory, lazy_copy, part_of, pending_view, truth_of_parts
from mshadowpy._tensor.elementwise cimport Function, combine, function_named
from mshadowpy._tensor.evaluate cimport store
from mshadowpy._tensor.mode cimport finish
from mshadowpy._tensor.search cimport extreme_bool, numpy_searches_sooner, reduced_length, search
from mshadowpy._tensor.views cimport normalize_axis, parse_axes, without

cdef Function ADD = function_named("add"), MULTIPLY = function_named("multiply")
cdef Function MAXIMUM = function_named("maximum"), MINIMUM = function_named("minimum")
cdef Function SUBTRACT = function_named("subtract"), DIVIDE = function_named("divide")
cdef Function SQUARE = function_named("square"), SQRT = function_named("sqrt")
cdef Function EQUAL = function_named("equal"), ISNAN = function_named("isnan")
cdef Function EITHER = function_named("bitwise_or"), WHERE = function_named("where")


cdef inline Layout nominal_layout(View x, int code):
    cdef void* layout = <void*>x.layout
    return result_layout("reduce", dtype_at(code), &layout, 1)


cdef inline View converted(View x, int code):
    if code == BOOL and is_complex_in_memory(x):
        return truth_of_parts(x, nominal_layout(x, code))
    return x if x.layout.dtype.code == code else lazy_copy(x, nominal_layout(x, code))


cdef inline int working_code(int code) noexcept:
    return FLOAT32 if code == FLOAT16 or code == BFLOAT16 else code


cdef uint64_t longest_run(Layout nominal, uint64_t axes, bint* is_last) noexcept:
    """Of the runs of reduced axes that are neighbours in memory, the one to reduce first: the longest."""
    cdef uint64_t run = 0, best = 0, all_runs = 0
    cdef Py_ssize_t length = 1, best_length = 1
    cdef int position, axis = 0
    for position in range(nominal.rank):
        axis = nominal.order[position]
        if axes >> axis & 1:
            run |= 1ULL << axis
            length *= nominal.shape[axis]
            all_runs |= run
            if length >= best_length:
                best, best_length = run, length
        else:
            run, length = 0, 1
    if run == best and best_length > MAX_JOINED_RUN and nominal.shape[axis] >= MIN_OWN_ROW:
        best = 1ULL << axis
    is_last[0] = best == all_runs
    return best


cdef View fold(Function function, View x, uint64_t axes, bint keepdims, int code):
    """Fold `function` over `axes`, in the dtype `code`."""
    if code == BOOL and x.layout.size:  # as bytes, since a vector of running bools has no good form in registers
        function = MAXIMUM if function is ADD else MINIMUM if function is MULTIPLY else function
        return converted(fold(function, converted(x, BOOL), axes, keepdims, UINT8), BOOL)
    cdef Loop loop = uniform_loop(function, code)
    cdef size_t detail = axes << 1 | keepdims  # NumPy's 64th axis is left to the long way
    cdef PyObject* known = quick_unary(<void*>loop, <PyObject*>x, detail) if x.layout.ndim < MAX_DIMS else NULL
    if known:
        return <View>own(known)
    cdef Layout layout
    cdef PyObject* operand
    cdef Py_ssize_t length = reduced_length(x.layout, axes)
    cdef bint is_last = False
    cdef uint64_t run
    if length == 0 and (function is MAXIMUM or function is MINIMUM):
        raise ValueError(f"zero-size array to reduction operation {function.name} which has no identity: "
                         f"shape {x.layout.shape_tuple()}")
    if x.layout.size == 0:
        layout = without(x.layout, axes, keepdims)
        identity = int(function is MULTIPLY)
        operand = <PyObject*>identity
        layout = dense_layout(loop.result, layout.ndim, layout.shape, NULL)
        node = map_node(cast_loop(code, code), &operand, layout)
        node.device = x.block.device
        return pending_view(node)
    if length == 1:
        x = new_view(x.block, without(x.layout, axes, keepdims), x.offset_bytes, 0)
        x = lazy_copy(x, nominal_layout(x, code))
        return combine(ADD, x, 0) if function is ADD and loop.result.kind in b"fc" else x  # a sum of -0.0 is 0.0
    run = longest_run(nominal_layout(x, x.layout.dtype.code), axes, &is_last)
    if not is_last:
        return fold(function, pending_view(reduce_node(loop, x, run, True)), axes, keepdims, code)
    node = reduce_node(loop, x, axes, keepdims)
    learn_unary(<void*>loop, <PyObject*>x, detail, node)
    return pending_view(node)


cdef int narrowest_sum(DType terms, Py_ssize_t length, int code) noexcept:
    """A dtype in which no sum of so many small integers can overflow. More of those fit in a vector."""
    cdef double bound = <double>length * (1 if terms.code == BOOL else 1 << 8 * terms.itemsize)
    return INT16 if bound <= INT16_MAX else INT32 if bound <= INT32_MAX else code


cdef View accumulate(Function function, View x, uint64_t axes, bint keepdims, int code):
    cdef int working = working_code(code)
    if working != code:
        x = converted(x, code)
    elif function is ADD and x.layout.dtype.code <= UINT16 and INT32 <= code <= UINT64:
        working = narrowest_sum(x.layout.dtype, reduced_length(x.layout, axes), code)
    return converted(fold(function, x, axes, keepdims, working), code)


cdef View mean(View x, uint64_t axes, bint keepdims, int code, double ddof):
    count = max(reduced_length(x.layout, axes) - ddof, 0.0)
    return combine(DIVIDE, fold(ADD, x, axes, keepdims, working_code(code)), count)


cdef View squared_deviations(View x, uint64_t axes, int code):
    if x.layout.dtype.kind != c'c':
        return combine(SQUARE, combine(SUBTRACT, x, mean(x, axes, True, code, 0)))
    return combine(ADD, squared_deviations(part_of(x, False), axes, code),
                   squared_deviations(part_of(x, True), axes, code))


cdef View first_extreme(Function function, View x, uint64_t axes, bint keepdims):
    """The least position, in C order over `axes`, at which `x` is its extreme or a NaN."""
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Py_ssize_t length = reduced_length(x.layout, axes)
    cdef int axis, code = working_code(x.layout.dtype.code)
    if length == 0:
        raise ValueError(f"attempt to get arg{function.name[:3]} of an empty sequence: shape {x.layout.shape_tuple()}")
    hit = combine(EQUAL, x, fold(function, x, axes, True, code))
    if x.layout.dtype.kind == c'f':
        hit = combine(EITHER, hit, combine(ISNAN, x))
    code = INT32 if length <= INT32_MAX else INT64
    for axis in range(x.layout.ndim):
        shape[axis] = x.layout.shape[axis] if axes >> axis & 1 else 1
    counter = index_node(length, code, x.block.device)
    positions = new_view(counter, dense_layout(dtype_at(code), x.layout.ndim, shape, NULL), 0, 0)
    candidates = combine(WHERE, hit, positions, length, nominal_layout(x, code))
    cdef View first = fold(MINIMUM, candidates, axes, keepdims, code)
    return lazy_copy(first, copy_layout(first.layout, dtype_at(INT64), "C"))


cdef View masked(Statistic statistic, View x, object mask):
    if statistic not in (SUM, PROD, ANY, ALL) or not is_view(mask) or (<View>mask).layout.dtype.code != BOOL:
        return None
    if is_foreign(x) or is_foreign(<View>mask) or not same_shape(x.layout, (<View>mask).layout) or not x.layout.ndim:
        return None
    if statistic == PROD and x.layout.dtype.kind == c'c':  # 1 times an infinity has a NaN for one part
        return None
    return combine(WHERE, mask, x, statistic == PROD or statistic == ALL)


cdef object reduce(Statistic statistic, View x, object axis, object dtype, bint keepdims, double ddof):
    if statistic >= ARGMAX and axis is not None:
        axis = PyNumber_Index(axis)
    cdef uint64_t axes = parse_axes(axis, x.layout.ndim)
    cdef char kind = x.layout.dtype.kind
    cdef int code = x.layout.dtype.code if dtype is None else to_dtype(dtype).code
    cdef View result
    if statistic >= ARGMAX and numpy_searches_sooner(x, axes):
        return finish(search(statistic == ARGMAX, x, axes, keepdims))
    if x.layout.ndim == 0 and axis is not None and type(axis) is not tuple and statistic in (MEAN, VAR, STD):
        normalize_axis(axis, 0)
    if statistic in (VAR, STD) and dtype is None and COMPLEX64 <= code <= COMPLEX128 and x.block.device == HOST:
        kind, code = c'f', code - COMPLEX64 + FLOAT32
    if kind == c'c' and (statistic >= VAR or dtype_at(code).kind != c'c'):
        return None
    if MAX <= statistic <= ALL:
        result = extreme_bool(statistic == MAX or statistic == ANY, x, axes, keepdims)
        if result is not None:
            return finish(result)
    if statistic == SUM or statistic == PROD:
        if dtype is None and kind in b"biu":
            code = UINT64 if kind == c'u' else INT64
        result = accumulate(ADD if statistic == SUM else MULTIPLY, x, axes, keepdims, code)
    elif statistic == MAX or statistic == MIN:
        result = accumulate(MAXIMUM if statistic == MAX else MINIMUM, x, axes, keepdims, code)
    elif statistic == ANY or statistic == ALL:
        result = fold(ADD if statistic == ANY else MULTIPLY, x, axes, keepdims, BOOL)
    elif statistic >= ARGMAX:
        result = first_extreme(MAXIMUM if statistic == ARGMAX else MINIMUM, x, axes, keepdims)
    else:
        if dtype is None and kind in b"biu":
            code = FLOAT64
        if dtype_at(code).kind in b"biu" or (statistic != MEAN and dtype_at(code).kind == c'c'):
            return None
        result = x if statistic == MEAN else squared_deviations(x, axes, code)
        result = mean(result, axes, keepdims, code, 0 if statistic == MEAN else ddof)
        result = converted(combine(SQRT, result) if statistic == STD else result, code)
    if is_foreign(x):
        store(result.block)
    return finish(result)
