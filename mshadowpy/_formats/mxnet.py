"""MXNet's NDArray list file (.params, .nd): records, then their names. See docs/formats/mxnet.md."""

import struct

from .arrays import Array, DType, Savable, Shape, dtype_named, name_of
from .contents import MAX_NAME_BYTES, Contents, Data, brief, encode_name, values_of
from .reader import Reader
from .sparse import densify
from .writer import Writer

MAGIC = struct.pack("<Q", 0x112)
V1, V2, V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
DENSE, ROW_SPARSE, CSR = 0, 1, 2  # also each storage type's number of auxiliary arrays
CPU = 1
SMALLEST_RECORD_BYTES = 4  # a v0 none

DTYPE_BY_FLAG = (
    *("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"),
    *("int16", "uint16", "uint32", "uint64", "bfloat16"),
)
FLAGS = {name: flag for flag, name in enumerate(DTYPE_BY_FLAG)}


def read(reader: Reader) -> Contents:
    """A list of the records, or a dict if they have names."""
    magic = reader.read(len(MAGIC), "the magic number")
    if magic != MAGIC:
        raise reader.error(f"expected the magic number {MAGIC!r}, found {magic!r}")
    reader.read(8, "the reserved field")
    (count,) = reader.unpack("<Q", "the array count")
    reader.require(count * SMALLEST_RECORD_BYTES, f"{count} records at the least")
    arrays = [_read_record(reader) for _ in range(count)]

    (name_count,) = reader.unpack("<Q", "the name count")
    if name_count == 0:
        return Contents(arrays)
    if name_count != count:
        raise reader.error(f"expected 0 or {count} names, found {name_count}")
    named: dict[str, Array | None] = {}
    for array in arrays:
        name = _read_name(reader)
        if name in named:
            raise reader.error(f"expected unique names, found {brief(name)} twice")
        named[name] = array
    return Contents(named)


def _read_name(reader: Reader) -> str:
    (length,) = reader.unpack("<Q", "a name's length")
    if length > MAX_NAME_BYTES:
        raise reader.error(f"expected a name of at most {MAX_NAME_BYTES} bytes, found a length of {length}")
    # UTF-8 is only a convention here; other bytes survive a round trip as surrogates.
    return reader.read(length, "a name").decode("utf-8", "surrogateescape")


def _read_record(reader: Reader) -> Array | None:
    start = reader.offset
    (version,) = reader.unpack("<I", "a record's version")
    storage = DENSE
    if version in (V2, V3):
        (storage,) = reader.unpack("<i", "a storage type")
        if storage not in (DENSE, ROW_SPARSE, CSR):
            raise reader.error(f"expected a storage type from 0 to 2, found {storage}")
        if storage != DENSE:
            _read_shape(reader)  # The values' shape can be stale; that of the indices is right.

    rank = reader.unpack("<i", "a rank")[0] if version in (V1, V2, V3) else version
    if rank == (-1 if version == V3 else 0):
        return None
    shape = _read_lengths(reader, rank, "q" if version in (V1, V2, V3) else "I")
    reader.read(8, "a context")
    dtype = _read_dtype(reader)
    return reader.array(shape, dtype) if storage == DENSE else _read_sparse(reader, storage, shape, dtype, start)


def _read_sparse(reader: Reader, storage: int, shape: Shape, dtype: DType, start: int) -> Array:
    auxiliaries = [(_read_dtype(reader), _read_shape(reader)) for _ in range(storage)]
    indices_shape = auxiliaries[-1][1]
    values = reader.array(indices_shape + (shape[1:] if storage == ROW_SPARSE else ()), dtype)
    *indptr, indices = (reader.array(part_shape, part_dtype) for part_dtype, part_shape in auxiliaries)
    return densify(reader, shape, values, indices, indptr[0] if indptr else None, start)


def _read_shape(reader: Reader) -> Shape:
    return _read_lengths(reader, reader.unpack("<i", "a rank")[0], "q")


def _read_lengths(reader: Reader, rank: int, code: str) -> Shape:
    reader.check_rank(rank)
    shape = reader.unpack(f"<{rank}{code}", "a shape")
    reader.check_shape(shape, 1)
    return shape


def _read_dtype(reader: Reader) -> DType:
    (flag,) = reader.unpack("<i", "a dtype flag")
    if not 0 <= flag < len(DTYPE_BY_FLAG):
        raise reader.error(f"expected a dtype flag from 0 to {len(DTYPE_BY_FLAG) - 1}, found {flag}")
    return dtype_named(DTYPE_BY_FLAG[flag])


def write(writer: Writer, data: Data) -> None:
    """Write dense CPU records, with their names if `data` is a dict."""
    arrays: list[Savable | None] = values_of(data)
    names = [encode_name(name, "surrogateescape") for name in data] if isinstance(data, dict) else []
    if len(set(names)) < len(names):
        raise ValueError("two names have the same bytes once encoded; rename one")
    # V2 takes rank 0 to mean none. MXNet reads one version or the other in a call, so a file never mixes them.
    version = V3 if any(array is not None and not array.shape for array in arrays) else V2

    writer.write(MAGIC + struct.pack("<QQ", 0, len(arrays)))
    for array in arrays:
        if array is None:
            writer.write(struct.pack("<Iii", version, DENSE, -1 if version == V3 else 0))
            continue
        shape, flag = array.shape, FLAGS[name_of(array.dtype)]
        writer.write(struct.pack(f"<Iii{len(shape)}qiii", version, DENSE, len(shape), *shape, CPU, 0, flag))
        writer.elements(array)
    writer.write(struct.pack("<Q", len(names)))
    for name in names:
        writer.write(struct.pack("<Q", len(name)) + name)
