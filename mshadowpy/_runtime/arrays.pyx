"""Hands memory to NumPy, and with that runs a pending matrix product on BLAS."""

import contextvars

import numpy as np

cimport numpy as cnp
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF

from mshadowpy._graph.block cimport Block, Edge, new_block
from mshadowpy._graph.form cimport MEMORY, PRODUCT
from mshadowpy._graph.layout cimport Layout

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(PyTypeObject* subtype, cnp.dtype descr, int ndim, Py_ssize_t* shape,
                                Py_ssize_t* strides, void* data, int flags, void* source)

cdef extern from "Python.h":
    object PyContextVar_Set(object variable, object value)
    int PyContextVar_Reset(object variable, object token) except -1

# NumPy keeps its error state in a context variable. Setting that directly takes a tenth of the time of np.errstate.
cdef object ERROR_STATE, NO_WARNINGS
_context = contextvars.Context()
_context.run(np.seterr, all="ignore")
(ERROR_STATE, NO_WARNINGS), = _context.items()


cdef cnp.ndarray array_at(char* data, Layout layout, bint to_write, object base):
    Py_INCREF(layout.dtype.descr)
    cdef cnp.ndarray array = PyArray_NewFromDescr(<PyTypeObject*>cnp.ndarray, layout.dtype.descr, layout.ndim,
                                                  layout.shape, layout.strides, data,
                                                  cnp.NPY_ARRAY_WRITEABLE if to_write else 0, NULL)
    cnp.set_array_base(array, base)
    return array


cdef object call_quietly(object function, tuple arguments, dict keywords):
    token = PyContextVar_Set(ERROR_STATE, NO_WARNINGS)
    try:
        return function(*arguments, **keywords) if keywords else function(*arguments)
    finally:
        PyContextVar_Reset(ERROR_STATE, token)


cdef cnp.ndarray factor(const Edge* edge):
    cdef Block block = <Block>edge.block
    block.ensure_memory()
    return array_at(block.data + edge.offset, <Layout>edge.layout, False, block)


cdef int multiply_into(Block node, cnp.ndarray out) except -1:
    call_quietly(np.matmul, (factor(&node.edges[0]), factor(&node.edges[1]), out), None)
    return 0


cdef int store_product(Block node) except -1:
    cdef Block result = new_block(node.size_bytes)
    result.ensure_memory()
    multiply_into(node, array_at(result.data, <Layout>node.layout, True, result))
    # A thread that meant to write a factor meanwhile has stored the product first, and that result stands.
    if node.state == PRODUCT:
        node.data, result.data = result.data, NULL
        node.drop_node(MEMORY)
    return 0
