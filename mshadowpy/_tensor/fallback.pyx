"""The one way in which NumPy does what the engine does not: on ndarrays of the tensors' own memory."""

import functools
import operator

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_New

from mshadowpy._graph.block cimport PADDING_COPY, READ_ONLY, VALUE, Block, View, is_array, is_view, new_view
from mshadowpy._graph.layout cimport Layout, dense_layout
from mshadowpy._ops.dtypes cimport DType, pack_any_number, scalar_dtype
from mshadowpy._runtime.arrays cimport call_quietly
from mshadowpy._storage.memory cimport HOST, device_name
from mshadowpy._tensor.convert cimport array_layout, empty_view, export, scalar_at, wrap
from mshadowpy._tensor.evaluate cimport keep_budget, readable
from mshadowpy._tensor.mode cimport in_fuse
from mshadowpy._tensor.vectorcall cimport (
    PyObject_Vectorcall, PyVectorcall_NARGS, Vectorcall, as_keywords, as_tuple, call_unpacked, set_new_item,
    use_vectorcall
)

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    int OWNS_DATA "NPY_ARRAY_OWNDATA"


cpdef object undispatched(object function):
    """Return a NumPy function less its search for overrides, which takes longer than many a small call."""
    return getattr(function, "_implementation", function)


# These do no arithmetic on floats, so there are no warnings to turn off.
cdef set SILENT = {operator.getitem} | {
    undispatched(getattr(owner, name, None))
    for name in ("argpartition", "argsort", "argwhere", "flatnonzero", "nonzero", "partition", "sort")
    for owner in (np, np.ndarray)
}


cdef object to_numpy(View view):
    return scalar_at(readable(view), view.layout.dtype) if view.flags & VALUE else export(view, False)


cdef object from_scalar(object scalar):
    cdef DType dtype = None if in_fuse() else scalar_dtype(scalar)
    if dtype is None:
        return scalar
    cdef View view = empty_view(dense_layout(dtype, 0, NULL, NULL))
    pack_any_number(scalar, dtype.code, readable(view))
    view.flags = VALUE
    return view


cdef object from_numpy(object result):
    if not cnp.PyArray_CheckExact(result):
        return from_scalar(result) if isinstance(result, cnp.generic) else result
    keep_budget()
    view = wrap(result, False)
    return result if view is None else view


cdef inline object memory_owner(object array):
    while cnp.PyArray_Check(array) and cnp.PyArray_BASE(array) != NULL:
        array = <object>cnp.PyArray_BASE(array)
    return array


cdef inline bint is_new(PyObject* result) noexcept:
    """Say whether this is a scalar, or an ndarray whose memory only the caller's one reference leads to."""
    if not cnp.PyArray_CheckExact(<object>result):
        return isinstance(<object>result, cnp.generic)
    return result.ob_refcnt == 1 and cnp.PyArray_CHKFLAGS(<cnp.ndarray>result, OWNS_DATA)


cdef object lower(object argument, bint pure, object function):
    """Put ndarrays in the place of tensors."""
    if type(argument) is tuple:
        return lower_all(<tuple>argument, pure, function)
    if type(argument) is list:
        return [lower(item, pure, function) for item in <list>argument]
    if not is_view(argument):
        return argument
    cdef View view = <View>argument
    if view.block.device != HOST:
        name = getattr(function, "__name__", "this operation").lstrip("_")
        raise TypeError(f"{name} has no form on {device_name(view.block.device)}, and nothing is copied to the "
                        f'host silently; use to_device("cpu") first')
    return to_numpy(view) if pure or view.flags & (READ_ONLY | PADDING_COPY | VALUE) else export(view, True)


cdef tuple lower_all(tuple items, bint pure, object function):
    cdef tuple lowered = PyTuple_New(len(items))
    cdef Py_ssize_t position
    for position in range(len(items)):
        set_new_item(lowered, position, lower(items[position], pure, function))
    return lowered


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Exchange:
    """Turns results into tensors, where those may share memory with the arguments or with each other."""

    cdef list pairs  # each tensor or ndarray that went in, followed by what it became
    cdef dict blocks  # by the address of what owns an ndarray's memory; None if the caller has it

    cdef int note(self, object given, object lowered) except -1:
        if type(given) is tuple or type(given) is list:
            for position in range(min(len(given), len(lowered))):
                self.note(given[position], lowered[position])
        elif is_view(given) or cnp.PyArray_Check(given):
            self.pairs.append(given)
            self.pairs.append(lowered)
            if given is lowered:
                owner = memory_owner(given)
                self.blocks[<size_t><void*>owner] = None
        return 0

    cdef object lift_array(self, cnp.ndarray result):
        cdef Py_ssize_t position
        cdef View view
        for position in range(0, len(self.pairs), 2):
            if self.pairs[position + 1] is result:
                return self.pairs[position]
        cdef Layout layout = array_layout(result)
        if layout is None:
            return result
        cdef int flags = 0 if cnp.PyArray_ISWRITEABLE(result) else READ_ONLY
        for position in range(0, len(self.pairs) if cnp.PyArray_BASE(result) != NULL else 0, 2):
            if is_view(self.pairs[position]):
                view = <View>self.pairs[position]
                if view.block.data <= result.data + layout.low < view.block.data + view.block.size_bytes:
                    flags = flags and (view.flags & PADDING_COPY or READ_ONLY)
                    return new_view(view.block, layout, result.data - view.block.data, flags)
        owner = memory_owner(result)
        key = <size_t><void*>owner
        if key not in self.blocks:
            view = wrap(owner, False) if cnp.PyArray_Check(owner) else None
            self.blocks[key] = None if view is None else view.block
        cdef Block block = <Block>self.blocks[key]
        if block is None or not block.data <= result.data + layout.low <= block.data + block.size_bytes:
            return wrap(result, True)  # its memory can be reached in another way as well
        return new_view(block, layout, result.data - block.data, flags)

    cdef object lift(self, object result):
        if cnp.PyArray_CheckExact(result):
            return self.lift_array(result)
        if type(result) is list or isinstance(result, tuple):
            return rebuilt(result, [self.lift(item) for item in result])
        return from_scalar(result) if isinstance(result, cnp.generic) else result


cdef object rebuilt(object sequence, list items):
    if type(sequence) is list:
        return items
    if type(sequence) is tuple:
        return tuple(items)
    return tuple.__new__(type(sequence), items) if hasattr(sequence, "_make") else sequence


cdef bint are_new(object results) noexcept:
    cdef Py_ssize_t position
    if not isinstance(results, tuple) or (<PyObject*>results).ob_refcnt > 1:
        return False
    for position in range(len(<tuple>results)):
        if not is_new(PySequence_Fast_ITEMS(results)[position]):
            return False
    return True


cdef object run_numpy(object function, tuple arguments, dict keywords, bint pure):
    cdef tuple arrays = lower_all(arguments, pure, function)
    cdef dict options = {name: lower(value, False, function) for name, value in keywords.items()} if keywords else None
    if function in SILENT:
        result = function(*arrays, **options) if options else function(*arrays)
    else:
        result = call_quietly(function, arrays, options)
    if result is None or is_new(<PyObject*>result):
        return from_numpy(result)
    if are_new(result):
        return rebuilt(result, [from_numpy(item) for item in result])
    cdef Exchange exchange = Exchange.__new__(Exchange)
    exchange.pairs, exchange.blocks = [], {}
    exchange.note(arguments, arrays)
    for name in options or ():
        exchange.note(keywords[name], options[name])
    result = exchange.lift(result)
    keep_budget()
    return result


def call_numpy(function, /, *arguments, **keywords):
    """Call a NumPy function with ndarrays in the place of tensors, and return tensors in the place of ndarrays."""
    return run_numpy(function, arguments, keywords, False)


@cython.final
cdef class Delegate:
    """A NumPy function, with its signature and its help, as one that gives tensors.

    If its first argument is a tensor that is no scalar, `ours` gets the call first, and may return NotImplemented.
    """

    cdef void* vectorcall
    cdef object function, ours
    cdef dict __dict__

    def __cinit__(self, function, ours=None):
        self.function, self.ours, self.vectorcall = undispatched(function), ours, <void*>delegate
        use_vectorcall(self, &self.vectorcall)
        functools.update_wrapper(self, function, updated=())

    def __call__(self, *arguments, **keywords):
        return call_unpacked(<Vectorcall>delegate, self, arguments, keywords)

    def __reduce__(self):
        import pkgutil

        if self.ours is None:
            return Delegate, (self.__wrapped__,)
        return pkgutil.resolve_name, (f"mshadowpy:{self.__name__}",)

    def __repr__(self):
        return f"<mshadowpy function {self.__name__!r}>"


cdef object delegate(Delegate self, PyObject** arguments, size_t flagged_count, PyObject* names):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count)
    if self.ours is not None and count and is_array(arguments[0]):
        result = PyObject_Vectorcall(self.ours, arguments, flagged_count, names)
        if result is not NotImplemented:
            return result
    return run_numpy(self.function, as_tuple(arguments, count), as_keywords(arguments + count, names), False)
