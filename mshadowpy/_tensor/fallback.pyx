"""The one way in which NumPy does what the engine does not: on ndarrays of the tensors' own memory."""

cimport cython
cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from mshadowpy._graph.block cimport PADDING_COPY, READ_ONLY, VALUE, View, is_view, new_view
from mshadowpy._graph.layout cimport Layout, dense_layout
from mshadowpy._ops.dtypes cimport DType, find_dtype
from mshadowpy._runtime.arrays cimport call_quietly
from mshadowpy._tensor.convert cimport array_layout, empty_view, export, wrap
from mshadowpy._tensor.evaluate cimport keep_budget, readable
from mshadowpy._tensor.mode cimport in_fuse

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    int PyArray_Pack(cnp.dtype descr, void* place, object value) except -1


cdef object to_numpy(View view):
    array = export(view, False)
    return array[()] if view.flags & VALUE else array


cdef object from_scalar(object scalar):
    cdef DType dtype = None if in_fuse() else find_dtype(scalar.dtype)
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


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Exchange:
    """Turns one call's tensors into ndarrays, and its results back."""

    cdef bint pure
    cdef list views, arrays  # each tensor that went in, and what it became
    cdef dict owners  # by the address of what owns an ndarray's memory: None if the caller has it, or its first result

    cdef object lower(self, object argument):
        cdef View view
        if is_view(argument):
            view = <View>argument
            if self.pure or view.flags & (READ_ONLY | PADDING_COPY | VALUE):
                array = to_numpy(view)
            else:
                array = export(view, True)
            self.views.append(view)
            self.arrays.append(array)
            return array
        if type(argument) is tuple:
            return self.lower_all(<tuple>argument)
        if type(argument) is list:
            return [self.lower(item) for item in <list>argument]
        if cnp.PyArray_Check(argument):
            owner = memory_owner(argument)
            self.owners[<size_t><void*>owner] = None
            self.views.append(argument)
            self.arrays.append(argument)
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
        for position in range(len(self.arrays)):
            if self.arrays[position] is result:
                return self.views[position]
        cdef Layout layout = array_layout(result)
        if layout is None:
            return result
        for source in self.views if cnp.PyArray_BASE(result) != NULL else ():
            if isinstance(source, View):
                view = <View>source
                if view.block.data <= result.data + layout.low < view.block.data + view.block.size_bytes:
                    flags = 0 if cnp.PyArray_ISWRITEABLE(result) else view.flags & PADDING_COPY or READ_ONLY
                    return new_view(view.block, layout, result.data - view.block.data, flags)
        owner = memory_owner(result)
        key = <size_t><void*>owner
        if cnp.PyArray_Check(owner) and key not in self.owners:
            view = self.owners[key] = wrap(result, False)
            return view
        # Its memory can be reached in another way as well.
        sibling = self.owners.get(key)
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
    exchange.pure = pure
    exchange.views, exchange.arrays, exchange.owners = [], [], {}
    arguments = exchange.lower_all(arguments)
    if keywords:
        exchange.pure = False  # for `out`
        keywords = {name: exchange.lower(value) for name, value in keywords.items()}
    result = exchange.lift(call_quietly(function, arguments, keywords))
    keep_budget()
    return result


def call_numpy(function, /, *arguments, **keywords):
    """Call a NumPy function with ndarrays in the place of tensors, and return tensors in the place of ndarrays."""
    return run_numpy(function, arguments, keywords, False)
