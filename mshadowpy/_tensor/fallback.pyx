"""The one way in which NumPy does what the engine does not: on ndarrays of the tensors' own memory."""

import functools

cimport cython
cimport numpy as cnp
from cpython.ref cimport Py_INCREF, Py_REFCNT
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from mshadowpy._graph.block cimport PADDING_COPY, READ_ONLY, VALUE, View, is_view, new_view
from mshadowpy._graph.layout cimport Layout, dense_layout
from mshadowpy._ops.dtypes cimport DType, scalar_dtype
from mshadowpy._runtime.arrays cimport call_quietly
from mshadowpy._storage.memory cimport HOST, device_name
from mshadowpy._tensor.convert cimport array_layout, empty_view, export, wrap
from mshadowpy._tensor.evaluate cimport keep_budget, readable
from mshadowpy._tensor.mode cimport in_fuse

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    int PyArray_Pack(cnp.dtype descr, void* place, object value) except -1
    int OWNS_DATA "NPY_ARRAY_OWNDATA"


cdef object to_numpy(View view):
    array = export(view, False)
    return array[()] if view.flags & VALUE else array


cdef object from_scalar(object scalar):
    cdef DType dtype = None if in_fuse() else scalar_dtype(scalar)
    if dtype is None:
        return scalar
    cdef View view = empty_view(dense_layout(dtype, 0, NULL, NULL))
    PyArray_Pack(dtype.descr, readable(view), scalar)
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


cdef inline bint is_new_array(object result) noexcept:
    """Say whether this is an ndarray whose memory only the caller's one reference leads to."""
    return cnp.PyArray_CheckExact(result) and Py_REFCNT(result) == 1 and cnp.PyArray_CHKFLAGS(result, OWNS_DATA)


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Exchange:
    """Turns one call's tensors into ndarrays, and its results back."""

    cdef bint pure
    cdef object function
    cdef list pairs  # each tensor or ndarray that went in, followed by what it became
    cdef dict owners  # by the address of what owns an ndarray's memory: None if the caller has it, or its first result

    cdef dict known_owners(self):
        if self.owners is None:
            given = [source for source in self.pairs[::2] if cnp.PyArray_Check(source)]
            self.owners = {<size_t><void*>owner: None for owner in [memory_owner(array) for array in given]}
        return self.owners

    cdef object lower(self, object argument):
        cdef View view
        if is_view(argument):
            view = <View>argument
            if view.block.device != HOST:
                name = getattr(self.function, "__name__", "this operation").lstrip("_")
                raise TypeError(f"{name} has no form on {device_name(view.block.device)}, and nothing is copied to the "
                                f'host silently; use to_device("cpu") first')
            if self.pure or view.flags & (READ_ONLY | PADDING_COPY | VALUE):
                array = to_numpy(view)
            else:
                array = export(view, True)
            self.pairs.append(view)
            self.pairs.append(array)
            return array
        if type(argument) is tuple:
            return self.lower_all(<tuple>argument)
        if type(argument) is list:
            return [self.lower(item) for item in <list>argument]
        if cnp.PyArray_Check(argument):
            self.pairs.append(argument)
            self.pairs.append(argument)
        return argument

    cdef tuple lower_all(self, tuple items):
        cdef tuple lowered = PyTuple_New(len(items))
        cdef Py_ssize_t position
        for position in range(len(items)):
            item = self.lower(items[position])
            Py_INCREF(item)
            PyTuple_SET_ITEM(lowered, position, item)
        return lowered

    cdef object lift_array(self, cnp.ndarray result):
        cdef Py_ssize_t position
        cdef View view
        for position in range(0, len(self.pairs), 2):
            if self.pairs[position + 1] is result:
                return self.pairs[position]
        cdef Layout layout = array_layout(result)
        if layout is None:
            return result
        for position in range(0, len(self.pairs) if cnp.PyArray_BASE(result) != NULL else 0, 2):
            if isinstance(self.pairs[position], View):
                view = <View>self.pairs[position]
                if view.block.data <= result.data + layout.low < view.block.data + view.block.size_bytes:
                    flags = 0 if cnp.PyArray_ISWRITEABLE(result) else view.flags & PADDING_COPY or READ_ONLY
                    return new_view(view.block, layout, result.data - view.block.data, flags)
        owner = memory_owner(result)
        key = <size_t><void*>owner
        if cnp.PyArray_Check(owner) and key not in self.known_owners():
            view = self.owners[key] = wrap(result, False)
            return view
        # Its memory can be reached in another way as well.
        sibling = self.known_owners().get(key)
        if sibling is not None:
            (<View>sibling).block.writers = 1
        return wrap(result, True)

    cdef object lift(self, object result):
        if cnp.PyArray_CheckExact(result):
            return self.lift_array(result)
        if type(result) is list or type(result) is tuple:
            return type(result)([self.lift(item) for item in result])
        if isinstance(result, tuple) and hasattr(result, "_make"):
            return result._make([self.lift(item) for item in result])
        return from_scalar(result) if isinstance(result, cnp.generic) else result


cdef object run_numpy(object function, tuple arguments, dict keywords, bint pure):
    cdef Exchange exchange = Exchange.__new__(Exchange)
    exchange.function, exchange.pure, exchange.pairs = function, pure, []
    arguments = exchange.lower_all(arguments)
    if keywords:
        exchange.pure = False  # for `out`
        keywords = {name: exchange.lower(value) for name, value in keywords.items()}
    result = call_quietly(function, arguments, keywords)
    if is_new_array(result):
        return from_numpy(result)
    result = exchange.lift(result)
    keep_budget()
    return result


def call_numpy(function, /, *arguments, **keywords):
    """Call a NumPy function with ndarrays in the place of tensors, and return tensors in the place of ndarrays."""
    return run_numpy(function, arguments, keywords, False)


def undispatched(function):
    """Return a NumPy function less its search for overrides, which takes longer than many a small call."""
    return getattr(function, "_implementation", function)


@cython.final
cdef class Delegate:
    """A NumPy function, with its signature and its help, as one that gives tensors."""

    cdef object function
    cdef dict __dict__

    def __init__(self, function):
        self.function = undispatched(function)
        functools.update_wrapper(self, function, updated=())

    def __call__(self, *arguments, **keywords):
        return run_numpy(self.function, arguments, keywords, False)

    def __reduce__(self):
        return Delegate, (self.__wrapped__,)

    def __repr__(self):
        return f"<mshadowpy function {self.__name__!r}>"
