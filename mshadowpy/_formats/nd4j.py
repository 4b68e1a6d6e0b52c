"""The big-endian stream of `Nd4j.write`: shape information, then a flat buffer. See docs/formats/nd4j.md."""

import math
import struct

import numpy as np

from .arrays import Array, DType, Savable, Shape, carrier, dtype_named, is_column_major, name_of
from .contents import Contents, Data, brief, values_of
from .reader import MAX_RANK, Reader, placeholder
from .writer import Writer

MAX_WRITTEN_RANK = 32  # ND4J's own limit
CURRENT_MODE = "MIXED_DATA_TYPES"
COUNT_CODES = {"HEAP": "i", "DIRECT": "i", "JAVACPP": "i", "LONG_SHAPE": "q", CURRENT_MODE: "q"}
SHAPE_INFO_CODES = {"INT": "i", "LONG": "q"}

SPARSE, COMPRESSED, EMPTY, UNSIGNED = 2, 4, 8, 1 << 23
# dtype: ND4J's name for it, and its bits in the shape information
TYPES = {
    "bfloat16": ("BFLOAT16", 1 << 11),
    "float16": ("HALF", 1 << 12),
    "float32": ("FLOAT", 1 << 13),
    "float64": ("DOUBLE", 1 << 14),
    "int8": ("BYTE", 1 << 15),
    "int16": ("SHORT", 1 << 16),
    "int32": ("INT", 1 << 17),
    "int64": ("LONG", 1 << 18),
    "uint8": ("UBYTE", 1 << 15 | UNSIGNED),
    "uint16": ("UINT16", 1 << 16 | UNSIGNED),
    "uint32": ("UINT32", 1 << 17 | UNSIGNED),
    "uint64": ("UINT64", 1 << 18 | UNSIGNED),
    "bool": ("BOOL", 1 << 19),
}
DTYPE_BY_TYPE = {type_name: dtype for dtype, (type_name, _) in TYPES.items()}


def _pack_text(text: str) -> bytes:
    return struct.pack(">H", len(text)) + text.encode()


def recognises(head: bytes) -> bool:
    """Whether a stream that starts with these bytes, six or more, is ND4J's."""
    early = head[:3] == b"\0\0\0" and b"\1" <= head[3:4] <= bytes([MAX_WRITTEN_RANK])
    return early or any(head[:6] == _pack_text(mode)[:6] for mode in COUNT_CODES)


def read(reader: Reader) -> Contents:
    """The array, or a list if more follow it."""
    arrays = [read_array(reader)]
    while reader.peek(1):
        arrays.append(read_array(reader))
    return Contents(arrays[0] if len(arrays) == 1 else arrays)


def read_array(reader: Reader) -> Array:
    """One array of any generation."""
    start = reader.offset
    shape, strides, first = _read_early_layout(reader) if reader.peek(2) == b"\0\0" else _read_shape_info(reader)
    _, count, type_name = _read_buffer_header(reader)
    try:
        dtype = dtype_of(type_name)
    except ValueError as error:
        raise reader.error(str(error)) from None
    reader.check_shape(shape, dtype.itemsize)
    try:
        check_layout(count, shape, strides, first)
    except ValueError as error:
        raise reader.error(str(error), start) from None
    buffer = reader.array((count,), dtype, big_endian=True)
    return placeholder(shape, dtype) if reader.skim else lay_out(buffer, shape, strides, first)


def dtype_of(type_name: object) -> DType:
    """The dtype for one of ND4J's type names."""
    if not isinstance(type_name, str) or type_name not in DTYPE_BY_TYPE:
        raise ValueError(f"expected a numeric type ({', '.join(DTYPE_BY_TYPE)}), found {brief(type_name)}")
    return dtype_named(DTYPE_BY_TYPE[type_name])


def check_layout(count: int, shape: Shape, strides: Shape, first: int) -> None:
    """Raise ValueError unless a buffer of `count` elements holds the array whose first element is at `first`."""
    size = math.prod(shape)
    if size > count:
        raise ValueError(f"expected a buffer of {size} elements for shape {shape}, found {count}")
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    lowest = first + sum(reach for reach in reaches if reach < 0)
    highest = first + sum(reach for reach in reaches if reach > 0)
    if size and not 0 <= lowest <= highest < count:
        raise ValueError(
            f"expected strides that stay within the buffer's {count} elements, found shape {shape} with strides "
            f"{strides}, which reach from {lowest} to {highest}"
        )


def lay_out(buffer: Array, shape: Shape, strides: Shape, first: int) -> Array:
    """The array that a checked layout describes. Only one with gaps or overlaps is copied."""
    size = math.prod(shape)
    axes = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    stored_shape = tuple(shape[axis] for axis in axes)
    dense = zip(axes, _row_major_strides(stored_shape), strict=True)
    if not size or all(shape[axis] == 1 or strides[axis] == stride for axis, stride in dense):
        return buffer[first : first + size].reshape(stored_shape).transpose([axes.index(i) for i in range(len(axes))])
    # An axis of length 1 may have any stride, even one that overflows in bytes.
    steps = [stride * buffer.itemsize * (length > 1) for length, stride in zip(shape, strides, strict=True)]
    view = np.ndarray(shape, carrier(buffer.dtype), buffer.view(np.uint8).data, first * buffer.itemsize, steps)
    return view.copy().view(buffer.dtype)


def _read_text(reader: Reader, what: str) -> str:
    (length,) = reader.unpack(">H", f"the length of {what}")
    return reader.read(length, what).decode("latin-1")


def _read_buffer_header(reader: Reader) -> tuple[str, int, str]:
    mode = _read_text(reader, "an allocation mode")
    if mode not in COUNT_CODES:
        raise reader.error(f"expected an allocation mode ({', '.join(COUNT_CODES)}), found {brief(mode)}")
    (count,) = reader.unpack(f">{COUNT_CODES[mode]}", "an element count")
    if count < 0:
        raise reader.error(f"expected an element count of 0 or more, found {count}")
    return mode, count, _read_text(reader, "a type name")


def _read_shape_info(reader: Reader) -> tuple[Shape, Shape, int]:
    mode, count, type_name = _read_buffer_header(reader)
    if type_name not in SHAPE_INFO_CODES or not 4 <= count <= 2 * MAX_RANK + 4:
        raise reader.error(
            f"expected shape information of 4 to {2 * MAX_RANK + 4} INT or LONG, found {count} {brief(type_name)}"
        )
    rank, *rest, extra, _, _ = reader.unpack(f">{count}{SHAPE_INFO_CODES[type_name]}", "the shape information")
    # Releases differ in how many entries they give a scalar.
    if rank != 0 and 2 * rank != len(rest):
        raise reader.error(f"expected the rank {len(rest) // 2} in shape information of {count} entries, found {rank}")
    shape, strides = tuple(rest[:rank]), tuple(rest[rank : 2 * rank])
    if mode != CURRENT_MODE:
        return shape, strides, extra if type_name == "INT" else 0
    if extra & (SPARSE | COMPRESSED):
        raise reader.error("expected a dense array, found a sparse or compressed one; decompress it in ND4J")
    return ((0,), (1,), 0) if extra & EMPTY and not rank else (shape, strides, 0)


def _read_early_layout(reader: Reader) -> tuple[Shape, Shape, int]:
    (rank,) = reader.unpack(">i", "a rank")
    reader.check_rank(rank)
    layout = reader.unpack(f">{2 * rank}i", "a shape and strides")
    for expected in (("float", "double"), ("real",)):
        found = _read_text(reader, "a type name")
        if found not in expected:
            raise reader.error(f"expected {' or '.join(map(repr, expected))}, found {brief(found)}")
    return layout[:rank], layout[rank:], 0


def checked_arrays(data: Data) -> list[Savable]:
    """The arrays of `data`, unless ND4J could not hold one of them."""
    arrays = values_of(data)
    for array in arrays:
        if len(array.shape) > MAX_WRITTEN_RANK:
            raise ValueError(f"ND4J holds at most {MAX_WRITTEN_RANK} axes, not {len(array.shape)}; use format='npz'")
    return arrays


def write(writer: Writer, data: Data) -> None:
    """Write the current stream, one array after another."""
    arrays = checked_arrays(data)
    if not arrays:
        raise ValueError("an nd4j stream cannot hold an empty list; use format='mxnet'")
    for array in arrays:
        write_array(writer, array)


def write_array(writer: Writer, array: Savable) -> None:
    """Write one array in the current stream."""
    shape, size = array.shape, math.prod(array.shape)
    type_name, bits = TYPES[name_of(array.dtype)]
    order, strides, in_order = stored_layout(array)
    info = (len(shape), *shape, *strides, bits if size else bits | EMPTY, 1, ord(order))
    header = _pack_buffer_header(len(info), "LONG") + struct.pack(f">{len(info)}q", *info)
    writer.write(header + _pack_buffer_header(size, type_name))
    writer.elements(in_order, big_endian=True)


def stored_layout(array: Savable) -> tuple[str, Shape, Savable]:
    """The order letter and strides that ND4J would give `array`, and an array whose C order is that buffer's."""
    shape = array.shape
    if is_column_major(array):
        return "f", _row_major_strides(shape[::-1])[::-1], array.T
    return "c", (1, 1) if len(shape) == 2 and shape[0] == 1 else _row_major_strides(shape), array


def _pack_buffer_header(count: int, type_name: str) -> bytes:
    return _pack_text(CURRENT_MODE) + struct.pack(">q", count) + _pack_text(type_name)


def _row_major_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
