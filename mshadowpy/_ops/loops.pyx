"""Operations, and their loops: an operation with the dtypes that NumPy's promotion gives it."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport PyObject

from mshadowpy._ops.dtypes cimport DTYPE_COUNT, INT64, OPERAND_CODES, WEAK_INT, DType, dtype_at, find_dtype

from mshadowpy._ops import table

cdef tuple WEAK_TYPES = (int, float, complex)
cdef list all_loops = []
cdef dict by_signature = {}
cdef PyObject* casts[DTYPE_COUNT * DTYPE_COUNT]


@cython.final
@cython.no_gc
cdef class Loop:
    """An element-wise operation on fixed dtypes. There is one object for each."""

    def __repr__(self):
        return f"{self.name}({', '.join(map(str, self.inputs))}) -> {self.output}"


cdef Loop intern_loop(str name, object ufunc, list dtypes):
    cdef Loop loop = Loop.__new__(Loop)
    cdef int position
    loop.name = name
    loop.ufunc = ufunc
    loop.is_cast = name == "cast"
    loop.is_gather = name == "gather"
    loop.arity = len(dtypes) - 1
    loop.result = dtypes[loop.arity]
    loop.output = loop.result.descr
    loop.inputs = tuple([dtype.descr for dtype in dtypes[:loop.arity]])
    for position in range(loop.arity):
        loop.input_codes[position] = (<DType>dtypes[position]).code
    loop.cost = table.cost(name, loop.inputs, loop.output)
    cdef Loop known = by_signature.setdefault((name, *dtypes), loop)
    if known is loop:
        loop.number = len(all_loops)
        all_loops.append(loop)
    return known


def loop_at(int number):
    """Return the loop that has this number."""
    return all_loops[number]


cdef Loop cast_loop(int source, int target):
    cdef int key = source * DTYPE_COUNT + target
    if casts[key] == NULL:
        loop = intern_loop("cast", None, [dtype_at(source), dtype_at(target)])
        casts[key] = <PyObject*>loop
    return <Loop>casts[key]


cdef Loop gather_loop(DType dtype):
    whole = dtype_at(INT64)
    return by_signature.get(("gather", whole, whole, dtype)) or intern_loop("gather", None, [whole, whole, dtype])


def cast_between(int source, int target):
    """Return the loop that casts between the dtypes that have these numbers."""
    return cast_loop(source, target)


cdef class Operation:
    """An element-wise operation: a NumPy ufunc, or one of the operator table's own."""

    def __init__(self, str name, int arity, ufunc=None):
        self.name = name
        self.arity = arity
        self.ufunc = ufunc

    def __dealloc__(self):
        PyMem_Free(self.loops)

    cdef Loop resolve(self, int key):
        cdef int rest = key, code
        cdef size_t count = 1
        operands = []
        for _ in range(self.arity):
            code = rest % OPERAND_CODES
            rest //= OPERAND_CODES
            count *= OPERAND_CODES
            operands.append(WEAK_TYPES[code - WEAK_INT] if code >= WEAK_INT else dtype_at(code).descr)
        resolved = table.resolve(self.name, self.ufunc, tuple(operands))
        dtypes = [find_dtype(descr) for descr in resolved or ()]
        if not dtypes or None in dtypes:
            return None
        cdef Loop loop = intern_loop(self.name, self.ufunc, dtypes)
        if self.loops == NULL:
            self.loops = <PyObject**>PyMem_Calloc(count, sizeof(PyObject*))
            if self.loops == NULL:
                raise MemoryError()
        self.loops[key] = <PyObject*>loop
        return loop
