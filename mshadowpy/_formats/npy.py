"""NumPy's .npy. NumPy parses and writes the header; the elements never go through pickle."""

import functools
import io
from collections.abc import Sequence
from typing import cast

from numpy.lib import format as numpy_format

from .arrays import Array, DType, Savable, Shape, dtype_named, is_column_major
from .contents import Contents, Data, brief
from .reader import Reader
from .writer import Writer

MAGIC: bytes = numpy_format.MAGIC_PREFIX
MAX_HEADER_BYTES = 10_000  # NumPy's own limit
CACHED_HEADERS = 4096
# npy has no bfloat16. These are how ml_dtypes and two generations of MXNet 2 spell it.
BFLOAT16_SPELLINGS: Sequence[bytes] = (b"'<V2'", b"'<b2'", b"[('bfloat16', '<u2')]")


def read(reader: Reader) -> Contents:
    """The array."""
    return Contents(read_array(reader))


def read_array(reader: Reader) -> Array:
    """One array, and no byte after it."""
    start = reader.offset
    magic, major, minor = reader.unpack("6sBB", "the magic string and version")
    if magic != MAGIC or not 1 <= major <= 3 or minor:
        raise reader.error(f"expected {MAGIC!r} and a version from 1.0 to 3.0, found {magic!r} and {major}.{minor}")
    (length,) = reader.unpack("<H" if major == 1 else "<I", "the header's length")
    if length > MAX_HEADER_BYTES:
        raise reader.error(f"expected a header of at most {MAX_HEADER_BYTES} bytes, found a length of {length}")
    header = reader.read(length, "the header")
    try:
        shape, by_columns, dtype = _parse_header(header)
    except Exception as error:  # NumPy lets through whatever Python's tokenizer and parser raise.
        raise reader.error(f"expected a valid header, found {brief(header.strip())}: {brief(error)}") from None
    if dtype.kind not in "biufc" and dtype != dtype_named("bfloat16"):
        why = "objects are pickled, and nothing is ever unpickled" if dtype.hasobject else "np.load can read it"
        raise reader.error(f"expected a numeric or bool dtype, found {brief(dtype)}; {why}", start)

    native = dtype if dtype.isnative else dtype.newbyteorder("=")
    array = reader.array(shape[::-1] if by_columns else shape, native, big_endian=dtype.str[0] == ">")
    return array.T if by_columns else array


@functools.lru_cache(CACHED_HEADERS)
def _parse_header(header: bytes) -> tuple[Shape, bool, DType]:
    """Cached, because parsing costs more than reading a small array and a model's shapes repeat."""
    plain = header
    for spelling in BFLOAT16_SPELLINGS:
        plain = plain.replace(spelling, b"'<u2'")
    # For the dtypes that we accept, the versions differ only in the width of the length.
    shape, by_columns, dtype = numpy_format.read_array_header_2_0(io.BytesIO(len(plain).to_bytes(4, "little") + plain))
    if plain != header and dtype.kind == "u":
        dtype = dtype_named("bfloat16")
    return tuple(map(int, shape)), by_columns, dtype


def write(writer: Writer, data: Data) -> None:
    """Write one array, with the bytes that `np.save` would."""
    array = cast("Savable", data)
    writer.write(header_of(array))
    writer.elements(array.T if is_column_major(array) else array)


def header_of(array: Savable) -> bytes:
    """All that comes before the elements."""
    return _format_header(array.shape, is_column_major(array), array.dtype)


@functools.lru_cache(CACHED_HEADERS)
def _format_header(shape: Shape, by_columns: bool, dtype: DType) -> bytes:
    header = io.BytesIO()
    fields = {"descr": dtype.newbyteorder("<").str, "fortran_order": by_columns, "shape": shape}
    numpy_format.write_array_header_1_0(header, fields)
    return header.getvalue()
