"""Forms: what nodes on the same layouts have in common. Building a node and matching it each take one pointer."""

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF, Py_XINCREF
from libc.stdint cimport uint64_t

from mshadowpy._graph.layout cimport Layout
from mshadowpy._graph.shelf cimport WAYS, Shelf, place_of_digest, put_first
from mshadowpy._ops.loops cimport MAX_OPERANDS, Loop

cdef enum:
    SHELF_BITS = 9

cdef Shelf shelves[1 << SHELF_BITS]


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Form:
    """An operation, and the layouts of its operands and its result."""

    def __dealloc__(self):
        Py_XDECREF(self.outline.layout)
        for position in range(MAX_OPERANDS):
            Py_XDECREF(self.outline.operands[position])


cdef inline bint same_outline(const Outline* a, const Outline* b) noexcept:
    return (a.layout == b.layout and a.loop == b.loop and a.operands[0] == b.operands[0]
            and a.operands[1] == b.operands[1] and a.operands[2] == b.operands[2] and a.state == b.state
            and a.reduced_axes == b.reduced_axes)


cdef Form get_form(const Outline* outline):
    cdef uint64_t digest = <size_t>outline.layout + 3 * <size_t>outline.loop + outline.reduced_axes
    digest += 5 * <size_t>outline.operands[0] + 7 * <size_t>outline.operands[1] + 9 * <size_t>outline.operands[2]
    cdef Shelf* shelf = &shelves[place_of_digest(digest, SHELF_BITS)]
    cdef int way
    for way in range(WAYS):
        if shelf.entries[way] and same_outline(&(<Form>shelf.entries[way]).outline, outline):
            return <Form>put_first(shelf, way, shelf.entries[way])
    cdef Form form = Form.__new__(Form)
    form.outline = outline[0]
    Py_XINCREF(outline.layout)
    for position in range(MAX_OPERANDS):
        Py_XINCREF(outline.operands[position])
    form.size_bytes = (<Layout>outline.layout).size * (<Layout>outline.layout).dtype.itemsize
    form.cost = (<Loop>outline.loop).cost if outline.state == MAP else 0 if outline.state == INDEX else MAX_COST
    form.reduces = outline.state == REDUCE
    Py_INCREF(form)
    Py_XDECREF(put_first(shelf, WAYS - 1, <PyObject*>form))
    return form
