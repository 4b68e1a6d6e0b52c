"""safetensors: a JSON header, then the elements. See docs/formats/safetensors.md.

The safetensors library parses and validates the header. The elements take the same path as every other format's,
because the library moves only whole, contiguous tensors, and only to and from a path or bytes.
"""

import json
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .arrays import dtype_named, name_of, size_in_bytes
from .contents import Contents, Data, brief, by_name, encode_name, unique
from .reader import Reader, is_os_file
from .writer import Writer

MAX_HEADER_BYTES = 100_000_000  # the library's own limit
METADATA_KEY = "__metadata__"
CODES = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    "complex64": "C64",
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}
DTYPE_BY_CODE = {code: dtype for dtype, code in CODES.items()}


def recognises(head: bytes) -> bool:
    """Whether these first bytes, nine or more, are a header's length and its opening brace."""
    return head[4:9] == b"\0\0\0\0{"


def read(reader: Reader) -> Contents:
    """The arrays by name, in the header's order, and the metadata."""
    with reader.seekable() as reader, _open_header(reader) as (names, header):
        arrays: dict[str, Any] = dict.fromkeys(names)
        # The library has checked that the tensors fill the rest of the file, without gaps or overlaps.
        for name in header.offset_keys():
            entry = header.get_slice(name)
            code = entry.get_dtype()
            if code not in DTYPE_BY_CODE:
                problem = f"expected a dtype among {', '.join(DTYPE_BY_CODE)} for {brief(name)}, found {code}"
                raise reader.error(problem, reader.offset)
            arrays[name] = reader.array(tuple(entry.get_shape()), dtype_named(DTYPE_BY_CODE[code]))
        return Contents(arrays, header.metadata() or {})


def read_metadata(reader: Reader) -> dict[str, str]:
    """The metadata alone, whatever dtypes the tensors have."""
    with reader.seekable() as reader, _open_header(reader) as (_, header):
        return header.metadata() or {}


@contextmanager
def _open_header(reader: Reader) -> Iterator[tuple[list[str], Any]]:
    """The tensors' names, and the library's view of the file. The reader is left at the first element."""
    try:
        from safetensors import SafetensorError, safe_open
    except ImportError as error:
        raise ImportError("reading safetensors needs its library: pip install 'mshadowpy[safetensors]'") from error

    start = reader.offset
    (length,) = reader.unpack("<Q", "the header's length")
    if length > MAX_HEADER_BYTES:
        raise reader.error(f"expected a header of at most {MAX_HEADER_BYTES} bytes, found a length of {length}")
    text = reader.read(length, "the header")
    try:
        # The library keeps only the last entry of a repeated name, and forgets the order.
        entries = json.loads(text, object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        raise reader.error(f"expected a JSON header: {error}") from None

    with _descriptor(reader, start, text) as descriptor:
        try:
            header = safe_open(f"/dev/fd/{descriptor}", "numpy")
        except SafetensorError as error:
            raise reader.error(_explain(error, entries, reader)) from None
        with header:
            yield [name for name in entries if name != METADATA_KEY], header


@contextmanager
def _descriptor(reader: Reader, start: int, text: bytes) -> Iterator[int]:
    """A file for the library to open: the reader's own, or else a copy of the header with a hole for the data."""
    if start == 0 and is_os_file(reader.stream):
        yield reader.stream.fileno()
        return
    assert reader.end is not None
    with tempfile.TemporaryFile() as stub:
        stub.write(struct.pack("<Q", len(text)) + text)
        stub.truncate(reader.end - start)
        yield stub.fileno()


def _explain(error: Exception, entries: Any, reader: Reader) -> str:
    """The library's complaint, with the sizes that it leaves out."""
    assert reader.end is not None
    try:
        described = max(
            (entry["data_offsets"][1] for name, entry in entries.items() if name != METADATA_KEY), default=0
        )
    except (AttributeError, LookupError, TypeError):
        described = None
    found = reader.end - reader.offset
    if isinstance(described, int) and described != found:
        return f"expected {described} bytes of elements after the header, found {found} ({error})"
    return f"expected a valid header: {error}"


def write(writer: Writer, data: Data, metadata: dict[str, str] | None = None) -> None:
    """Write the arrays and the metadata."""
    arrays = by_name(data)
    if METADATA_KEY in arrays:
        raise ValueError(f"safetensors reserves the name {METADATA_KEY!r}; use format='npz'")
    header: dict[str, Any] = {METADATA_KEY: metadata} if metadata else {}
    header.update(dict.fromkeys(arrays))
    # The format allows no padding, so only putting the widest elements first keeps every tensor aligned.
    stored = sorted(arrays.items(), key=lambda item: -item[1].dtype.itemsize)
    offset = 0
    for name, array in stored:
        encode_name(name)
        span = (offset, offset := offset + size_in_bytes(array))
        header[name] = {"dtype": CODES[name_of(array.dtype)], "shape": array.shape, "data_offsets": span}
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(f"safetensors holds a header of {MAX_HEADER_BYTES} bytes, not {len(text)}; use format='npz'")

    writer.write(struct.pack("<Q", len(text)) + text)
    for _, array in stored:
        writer.elements(array)
