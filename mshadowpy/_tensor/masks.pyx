"""`t[mask]` and `t[mask] = value`, with no branch on a single element of the mask: those cannot be predicted."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mshadowpy._graph.block cimport View, are_apart, is_view
from mshadowpy._graph.layout cimport Layout, dense_layout, same_shape
from mshadowpy._ops.dtypes cimport BFLOAT16, BOOL
from mshadowpy._runtime.boxes cimport SMALL_COPY_BYTES
from mshadowpy._runtime.copies cimport Pair, word
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.convert cimport as_view, copy_view, empty_view, wrap
from mshadowpy._tensor.elementwise cimport Function, apply_into, function_named
from mshadowpy._tensor.evaluate cimport readable, writable
from mshadowpy._tensor.fallback cimport to_numpy
from mshadowpy._tensor.gather cimport try_gather
from mshadowpy._tensor.nonzero cimport GROUP, count_true, flat_places

cnp.import_array()

cdef Function WHERE = function_named("where")


cdef inline void move_words(word* kind, char* spread, char* packed, Py_ssize_t count, const uint8_t* flags,
                            Py_ssize_t length, bint packs) noexcept:
    """Copy between the `count` elements whose flags are set and a run of that many. Neither is overrun."""
    cdef Py_ssize_t at = 0, done = 0, lane
    cdef uint64_t group
    cdef word unused
    while at + GROUP <= length and done + GROUP <= count:
        memcpy(&group, flags + at, GROUP)
        if group == 0x0101010101010101ULL:
            if packs:
                memcpy(packed + done * sizeof(word), spread + at * sizeof(word), GROUP * sizeof(word))
            else:
                memcpy(spread + at * sizeof(word), packed + done * sizeof(word), GROUP * sizeof(word))
            done += GROUP
        elif group:
            for lane in range(at, at + GROUP):
                if packs:
                    memcpy(packed + done * sizeof(word), spread + lane * sizeof(word), sizeof(word))
                else:
                    memcpy(<char*>either(flags[lane], <size_t>(spread + lane * sizeof(word)), <size_t>&unused),
                           packed + done * sizeof(word), sizeof(word))
                done += flags[lane] != 0
        at += GROUP
    while at < length and done < count:
        if at + GROUP <= length:
            memcpy(&group, flags + at, GROUP)
            if group == 0:
                at += GROUP
                continue
        if flags[at] and packs:
            memcpy(packed + done * sizeof(word), spread + at * sizeof(word), sizeof(word))
        elif flags[at]:
            memcpy(spread + at * sizeof(word), packed + done * sizeof(word), sizeof(word))
        done += flags[at] != 0
        at += 1


cdef inline size_t either(bint first, size_t a, size_t b) noexcept:
    return b + ((a - b) & -<size_t>(first != 0))


cdef inline void move(char* spread, char* packed, Py_ssize_t count, const char* mask, Layout layout,
                      bint packs) noexcept:
    cdef const uint8_t* flags = <const uint8_t*>mask
    if layout.dtype.itemsize == 1:
        move_words(<uint8_t*>NULL, spread, packed, count, flags, layout.size, packs)
    elif layout.dtype.itemsize == 2:
        move_words(<uint16_t*>NULL, spread, packed, count, flags, layout.size, packs)
    elif layout.dtype.itemsize == 4:
        move_words(<uint32_t*>NULL, spread, packed, count, flags, layout.size, packs)
    elif layout.dtype.itemsize == 8:
        move_words(<uint64_t*>NULL, spread, packed, count, flags, layout.size, packs)
    else:
        move_words(<Pair*>NULL, spread, packed, count, flags, layout.size, packs)


cdef inline View as_mask(View tensor, object mask):
    cdef View view = <View>mask if is_view(mask) else wrap(mask, True) if cnp.PyArray_CheckExact(mask) else None
    if view is None or view.layout.dtype.code != BOOL or not same_shape(view.layout, tensor.layout):
        return None
    return view


cdef inline bint is_one_run(View view) noexcept:
    if view.block.device != HOST or not view.layout.c_contiguous or view.layout.ndim == 0:
        return False
    return view.layout.dtype.itemsize in (1, 2, 4, 8, 16)


cdef inline View packed_if_small(View view):
    if view.layout.c_contiguous or view.layout.size * view.layout.dtype.itemsize > SMALL_COPY_BYTES:
        return view
    return copy_view(view, dense_layout(view.layout.dtype, view.layout.ndim, view.layout.shape, NULL))


cdef View read_rows(View source, object mask):
    """For a mask on the first axis alone."""
    cdef View flags = <View>mask if is_view(mask) else None
    if flags is None or flags.layout.dtype.code != BOOL or flags.layout.ndim != 1 or source.layout.ndim < 2:
        return None
    if flags.layout.size != source.layout.shape[0] or flags.block.device != HOST or source.block.device != HOST:
        return None
    cdef View rows = try_gather(source, flat_places(flags)) if flags.layout.size else None
    if rows is not None:
        readable(rows)
    return rows


cdef View read_masked(View source, object mask):
    cdef View flags = as_mask(source, mask)
    if flags is None:
        return read_rows(source, mask)
    source, flags = packed_if_small(source), packed_if_small(flags)
    if not is_one_run(source) or not is_one_run(flags):
        return None
    readable(source)
    cdef Py_ssize_t count = count_true(<uint8_t*>readable(flags), flags.layout.size)
    cdef View result = empty_view(dense_layout(source.layout.dtype, 1, &count, NULL))
    move(readable(source), readable(result), count, readable(flags), source.layout, True)
    return result


cdef bint fill(View target, View flags, object value, bint temporary_mask) except -1:
    """One pass, with the mask's own expression in it."""
    cdef char kind = target.layout.dtype.kind
    cdef bint keeps_dtype = kind in b"iufc" if type(value) is int else type(value) is float and kind in b"fc"
    keeps_dtype &= target.layout.dtype.code != BFLOAT16
    if kind == c'b':
        number = bool(value)
    else:
        number = value if keeps_dtype else to_numpy(as_view(value, target.layout.dtype))[()]
    cdef PyObject* operands[3]
    operands[:] = [<PyObject*>flags, <PyObject*>number, <PyObject*>target]
    return apply_into(target, WHERE, operands, flags if temporary_mask else None) is not None


cdef bint write_masked(View target, object mask, object value, bint temporary_mask) except -1:
    cdef View values, flags = as_mask(target, mask)
    if flags is not None and is_number(value) and (flags is mask or target.block.device == HOST):
        return fill(target, flags, value, temporary_mask)
    if flags is None or not is_view(value):
        return False
    values = <View>value
    if values.layout.dtype is not target.layout.dtype or values.layout.ndim != 1:
        return False
    if not (is_one_run(target) and is_one_run(flags) and is_one_run(values)):
        return False
    readable(values)
    cdef const char* chosen = readable(flags)
    cdef char* spread = writable(target)
    if not are_apart(target, values) or not are_apart(target, flags):
        return False
    if count_true(<uint8_t*>chosen, flags.layout.size) != values.layout.size:
        return False
    move(spread, values.block.data + values.offset_bytes, values.layout.size, chosen, target.layout, False)
    return True
