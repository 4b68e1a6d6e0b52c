"""The short way to a node: from an operation and its operands' layouts straight to the form that they gave before.

This is most of the time of a small expression. So nothing here calls a function or can fail.
"""

from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_XDECREF
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from mshadowpy._graph.block cimport (
    Block, View, hold, link_edge, loop_of, points_to_view, pop_block, pop_view, scalar_bytes, spares, start_node,
    type_of
)
from mshadowpy._graph.form cimport MAX_COST, Form
from mshadowpy._graph.layout cimport Layout
from mshadowpy._graph.nodes cimport MAX_NODES
from mshadowpy._graph.shelf cimport place_of_digest
from mshadowpy._ops.dtypes cimport (
    FLOAT64, digit_value, dtype_at, float_value, is_python_number, is_small_int, pack_real, pack_whole
)
from mshadowpy._ops.loops cimport Loop, Operation

cdef enum:
    SHORTCUT_BITS = 11

# An operand's key is its layout, which the form keeps alive, or its type if it is a number.
cdef struct Shortcut:
    void* what
    void* first
    void* second
    PyObject* form
    int device  # each has loops of its own
    int number_code  # the dtype that a number takes

cdef Shortcut shortcuts[1 << SHORTCUT_BITS]


cdef inline Shortcut* shortcut_at(void* what, void* first, void* second) noexcept:
    return &shortcuts[place_of_digest(<size_t>what + <size_t>first + 2 * <size_t>second, SHORTCUT_BITS)]


cdef inline bint is_usual(PyObject* block, const Shortcut* shortcut) noexcept:
    return (<Block>block).writers == 0 and (<Block>block).device == shortcut.device


cdef inline void* key_of(PyObject* operand, bint is_view) noexcept:
    return <void*>(<View>operand).layout if is_view else <void*>type_of(operand)


cdef inline bint pack_plainly(PyObject* number, int code, char* place) noexcept:
    if type_of(number) == <PyTypeObject*>float:
        return pack_real(float_value(number), code, place)
    if type_of(number) == <PyTypeObject*>int:
        return is_small_int(number) and pack_whole(digit_value(number), code, place)
    memcpy(place, <char*>number + sizeof(PyObject), 8)  # where a NumPy scalar of the loop's own dtype has its value
    return True


cdef inline PyObject* follow(void* what, PyObject* a, PyObject* b, void* second, int arity, int views) noexcept:
    """`views` has a bit for each operand that is one. It and `arity` are constants, so each use is straight code."""
    cdef void* first = key_of(a, views & 1)
    cdef PyObject* left = <PyObject*>(<View>(a if views & 1 else b)).block
    cdef PyObject* right = <PyObject*>(<View>b).block if views == 3 else left
    cdef Shortcut* shortcut = shortcut_at(what, first, second)
    if shortcut.what != what or shortcut.first != first or shortcut.second != second:
        return NULL
    if not is_usual(left, shortcut) or (views == 3 and not is_usual(right, shortcut)):
        return NULL
    cdef int weight = 1 + (<Block>left).weight + ((<Block>right).weight if views == 3 else 0)
    if weight > MAX_NODES or spares.block_count == 0 or spares.view_count == 0:
        return NULL
    cdef PyObject* block = spares.blocks[spares.block_count - 1]
    cdef int position = views & 1  # of the number, if there is one
    if arity == 2 and views != 3:
        if not pack_plainly(b if position else a, shortcut.number_code, scalar_bytes(&(<Block>block).edges[position])):
            return NULL
        (<Block>block).edges[position].block = NULL
    pop_block()
    cdef PyObject* form = shortcut.form
    (<Block>block).weight = weight
    (<Block>block).device = shortcut.device
    (<Block>block).cost = min((<Form>form).cost + (<Block>left).cost + ((<Block>right).cost if views == 3 else 0),
                              <int>MAX_COST)
    (<Block>block).reduces = (<Form>form).reduces | (<Block>left).reduces | (<Block>right).reduces
    start_node(block, form)
    if views & 1:
        link_edge(block, 0, a)
    if views & 2:
        link_edge(block, 1, b)
    return pop_view(block, (<Block>block).layout, 0, 0)


cdef PyObject* quick_unary(void* what, PyObject* x, size_t detail) noexcept:
    return follow(what, x, x, <void*>detail, 1, 1) if points_to_view(x) else NULL


cdef inline bint may_be_power_of_two(PyObject* number) noexcept:
    cdef double real
    cdef uint64_t bits
    if is_small_int(number):
        return digit_value(number) & (digit_value(number) - 1) == 0
    if type_of(number) != <PyTypeObject*>float:
        return False
    real = float_value(number)
    memcpy(&bits, &real, sizeof(bits))
    return bits << 12 == 0


cdef PyObject* quick_binary(void* what, PyObject* a, PyObject* b) noexcept:
    if not points_to_view(a):
        return follow(what, a, b, key_of(b, True), 2, 2) if points_to_view(b) else NULL
    if points_to_view(b):
        return follow(what, a, b, key_of(b, True), 2, 3)
    if (<Operation>what).simplifies and may_be_power_of_two(b):
        return NULL
    return follow(what, a, b, key_of(b, False), 2, 1)


cdef void note(void* what, void* first, void* second, Block node) noexcept:
    cdef Shortcut* shortcut = shortcut_at(what, first, second)
    cdef PyObject* former = shortcut.form
    cdef int code = loop_of(node).input_codes[node.edges[0].block != NULL] if node.edge_count == 2 else 0
    if (<Layout>node.layout).size:
        hold(node.form)
        shortcut[0] = Shortcut(what, first, second, node.form, node.device, code)
        Py_XDECREF(former)


cdef void learn_unary(void* what, PyObject* x, size_t detail, Block node) noexcept:
    if points_to_view(x):
        note(what, key_of(x, True), <void*>detail, node)


cdef bint is_plain(PyObject* operand, int position, Block node) noexcept:
    cdef int code = (<Loop>(<Form>node.form).outline.loop).input_codes[position]
    if points_to_view(operand) or is_python_number(<object>operand):
        return True
    return code <= FLOAT64 and type_of(operand) == <PyTypeObject*>dtype_at(code).descr.typeobj


cdef void learn_binary(void* what, PyObject* a, PyObject* b, Block node) noexcept:
    if is_plain(a, 0, node) and is_plain(b, 1, node):
        note(what, key_of(a, points_to_view(a)), key_of(b, points_to_view(b)), node)
