"""Builds again, with no Python, the graph that a function built the first time it saw such layouts and options.

The function first runs on stand-ins, which have their tensors' layouts and no memory. Its graph is then written down as
steps, each a node whose operands are arguments, constants or earlier steps. A function that evaluates something gives
its stand-ins memory; it has no template, and is simply called.
"""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from mshadowpy._graph.block cimport (
    VALUE, Block, Edge, View, is_foreign, is_pending, is_view, loop_of, new_block, new_view, scalar_bytes
)
from mshadowpy._graph.form cimport INDEX, MAP, REDUCE, Form, State
from mshadowpy._graph.layout cimport Layout
from mshadowpy._graph.nodes cimport MAX_NODES, index_node, map_node, reduce_node
from mshadowpy._ops.dtypes cimport DType, dtype_at
from mshadowpy._ops.loops cimport MAX_OPERANDS, Loop
from mshadowpy._tensor.caching cimport Remembered
from mshadowpy._tensor.evaluate cimport keep_cap, store_views


@cython.final
cdef class Place:
    """A view of a block that a build has: an argument's, a constant's or a step's."""

    cdef Py_ssize_t slot
    cdef Layout layout
    cdef Py_ssize_t offset  # for an argument, from its first element
    cdef int flags


@cython.final
cdef class Step:
    cdef State state
    cdef Loop loop
    cdef Layout layout
    cdef uint64_t reduced_axes
    cdef int device
    cdef list operands  # places and numbers


cdef View stand_in(View tensor):
    cdef Block block = new_block(tensor.layout.high - tensor.layout.low)
    block.device = tensor.block.device
    return new_view(block, tensor.layout, -tensor.layout.low, 0)


cdef object number_in(Edge* edge, DType dtype):
    number = np.frombuffer(scalar_bytes(edge)[:dtype.itemsize], dtype.descr)[0]
    return number.item() if dtype.kind in b"biuf" and dtype.itemsize <= 8 else number  # Python's own pack faster


@cython.final
cdef class Template:
    cdef list steps  # a step for each node, or a view of each constant, in the order of their slots
    cdef list results  # places; None if the function has no template
    cdef bint several

    cdef Place place_of(self, Block block, Layout layout, Py_ssize_t offset, dict slots, list stand_ins):
        """Return None if the graph has a node that cannot be built again."""
        cdef Place place = Place.__new__(Place)
        if block not in slots:
            step = self.step_for(block, slots, stand_ins) if is_pending(block) else new_view(block, layout, offset, 0)
            if step is None:
                return None
            self.steps.append(step)
            slots[block] = len(slots)
        place.slot, place.layout, place.offset = slots[block], layout, offset
        if place.slot < len(stand_ins):
            place.offset -= (<View>stand_ins[place.slot]).offset_bytes
        return place

    cdef Step step_for(self, Block node, dict slots, list stand_ins):
        if node.state != INDEX and node.state != MAP and node.state != REDUCE:
            return None
        cdef Step step = Step.__new__(Step)
        cdef Edge* edge
        cdef int position
        step.state, step.layout, step.device, step.operands = node.state, <Layout>node.layout, node.device, []
        step.loop = loop_of(node) if node.state != INDEX else None
        step.reduced_axes = (<Form>node.form).outline.reduced_axes
        for position in range(node.edge_count):
            edge = &node.edges[position]
            if edge.block:
                operand = self.place_of(<Block>edge.block, <Layout>edge.layout, edge.offset, slots, stand_ins)
            else:
                operand = number_in(edge, dtype_at(step.loop.input_codes[position]))
            if operand is None:
                return None
            step.operands.append(operand)
        return step

    cdef int record(self, object returned, list stand_ins) except -1:
        cdef View view
        cdef Place place
        cdef dict slots = {(<View>each).block: slot for slot, each in enumerate(stand_ins)}
        cdef list results = []
        self.steps = []
        self.several = type(returned) is tuple
        if any([(<Block>block).data != NULL for block in slots]):
            return 0
        for result in returned if self.several else (returned,):
            if not is_view(result):
                return 0
            view = <View>result
            # Each call must get a block of its own, and what stands for a scalar depends on @fuse.
            if not (is_pending(view.block) or slots.get(view.block, len(stand_ins)) < len(stand_ins)):
                return 0
            place = self.place_of(view.block, view.layout, view.offset_bytes, slots, stand_ins)
            if place is None or view.layout.ndim == 0:
                return 0
            place.flags = view.flags
            results.append(place)
        self.results = results
        return 0

    cdef object build(self, tuple arguments, int tensors):
        cdef list blocks = []
        cdef bint foreign = False
        cdef int position
        for position in range(tensors):
            blocks.append((<View>arguments[position]).block)
            foreign |= is_foreign(<View>arguments[position])
        for step in self.steps:
            blocks.append(build_step(<Step>step, blocks, arguments, tensors) if type(step) is Step else
                          (<View>step).block)
        if self.several:
            returned = tuple([view_at(<Place>place, blocks, arguments, tensors) for place in self.results])
        else:
            returned = view_at(<Place>self.results[0], blocks, arguments, tensors)
        if foreign:
            del blocks[:]
            store_views(returned if self.several else (returned,))
        return returned


cdef inline View view_at(Place place, list blocks, tuple arguments, int tensors):
    if place.slot >= tensors:
        return new_view(<Block>blocks[place.slot], place.layout, place.offset, place.flags)
    cdef View argument = <View>arguments[place.slot]
    return new_view(argument.block, place.layout, argument.offset_bytes + place.offset, argument.flags | place.flags)


cdef Block build_step(Step step, list blocks, tuple arguments, int tensors):
    if step.state == INDEX:
        return index_node(step.layout.size, step.layout.dtype.code, step.device)
    cdef PyObject* pointers[MAX_OPERANDS]
    cdef object first = None, second = None, third = None
    for operand in step.operands:
        if type(operand) is Place:
            operand = view_at(<Place>operand, blocks, arguments, tensors)
        if first is None:
            first = operand
        elif second is None:
            second = operand
        else:
            third = operand
    pointers[:] = [<PyObject*>first, <PyObject*>second, <PyObject*>third]
    cdef Block node
    if step.state == MAP:
        node = map_node(step.loop, pointers, step.layout)
        node.device = step.device
    else:
        node = reduce_node(step.loop, <View>first, step.reduced_axes, (<View>first).layout.ndim == step.layout.ndim)
    if node.weight > MAX_NODES:
        keep_cap(node)
    return node


@cython.final
cdef class Templated(Remembered):
    """A function of some tensors and then of options, whose graph depends only on their layouts and on the options."""

    cdef object prepare(self, tuple arguments):
        cdef Template template = Template.__new__(Template)
        cdef list stand_ins = [stand_in(tensor) for tensor in arguments[:self.tensors]]
        if all([(<View>each).layout.size for each in stand_ins]):
            template.record(self.function(*stand_ins, *arguments[self.tensors:]), stand_ins)
        return template

    cdef object get(self, tuple arguments):
        cdef Template template = <Template>self.find(arguments)
        cdef int position
        for position in range(self.tensors):
            if template is not None and (<View>arguments[position]).flags & VALUE:
                template = None
        if template is None or template.results is None:
            return self.function(*arguments)
        return template.build(arguments, self.tensors)


def templated(int tensors):
    """Return a decorator for a function whose first arguments are so many tensors, and which returns one or a tuple."""
    return lambda function: Templated(function, tensors)
