"""ND4J's three JSON forms: text, buffer and base64. See docs/formats/nd4j-json.md."""

import base64
import io
import json
import math
import re
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

import numpy as np

from . import nd4j
from .arrays import Array, DType, Savable, Shape, name_of
from .contents import Contents, Data, brief, unique
from .reader import Reader
from .writer import Writer

# As Python numbers and then as text, a piece of uint8 grows about forty times.
PIECE_BYTES = 64 << 10
# JSON has no spelling for these, so Jackson writes them as strings.
NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
URL_ALPHABET = str.maketrans("-_", "+/")
SPACE = re.compile(r"[ \t\r\n]*")


def recognises(head: bytes) -> bool:
    """Whether these first bytes could open a JSON object or list, in any of JSON's encodings."""
    return head.decode(json.detect_encoding(head), "ignore").lstrip(" \t\r\n")[:1] in "{["


def read(reader: Reader) -> Contents:
    """The array; or a list, of a JSON list or of objects that follow each other."""
    documents: list[Array | list[Array]] = []
    for document, locate in _documents(reader):
        arrays: list[Array] = []
        for item in document if isinstance(document, list) else [document]:
            try:
                arrays.append(_to_array(item, reader))
            except ValueError as error:
                where = f"item {len(arrays)}: " if isinstance(document, list) else ""
                raise reader.error(f"{where}{error}", locate()) from None
        documents.append(arrays if isinstance(document, list) else arrays[0])
    if len(documents) == 1:
        return Contents(documents[0])
    return Contents([array for part in documents for array in (part if isinstance(part, list) else [part])])


def _documents(reader: Reader) -> Iterator[tuple[Any, Callable[[], int]]]:
    """Each top-level value, with a function that gives its byte offset."""
    start = reader.offset
    raw = bytearray()
    reader.copy_rest(raw.extend)
    encoding = json.detect_encoding(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        raise reader.error(f"expected {encoding} text: {error.reason}", start + error.start) from None
    del raw

    def locate() -> int:
        return start + len(text[:position].encode(encoding))

    def after_space(position: int) -> int:
        return cast("re.Match[str]", SPACE.match(text, position)).end()

    decoder = json.JSONDecoder(object_pairs_hook=unique, parse_int=_parse_int)
    position = after_space(0)
    while True:
        try:
            document, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            position = error.pos
            problem = f"expected JSON: {error.msg} (line {error.lineno}, column {error.colno})"
            raise reader.error(problem, locate()) from None
        except RecursionError:
            raise reader.error("expected JSON that is nested less deeply", locate()) from None
        except ValueError as error:
            raise reader.error(str(error), locate()) from None
        yield document, locate
        position = after_space(end)
        if position == len(text):
            return


def _to_array(item: object, reader: Reader) -> Array:
    if isinstance(item, dict):
        if "dataType" in item:
            return _from_text(item)
        if "dataBuffer" in item:
            return _from_buffer(item)
        if isinstance(item.get("array"), str):
            return _from_base64(item["array"], reader)
    found = f"the keys {brief(list(item))}" if isinstance(item, dict) else brief(item)
    raise ValueError(f"expected an object with 'dataType', 'dataBuffer' or a base64 'array', found {found}")


def _from_text(item: dict[str, Any]) -> Array:
    shape = _shape(item, "shape")
    values = _numbers(item, "data", nd4j.dtype_of(item["dataType"]))
    if len(values) != math.prod(shape):
        raise ValueError(f"expected {math.prod(shape)} values in 'data' for shape {shape}, found {len(values)}")
    return values.reshape(shape)


def _from_buffer(item: dict[str, Any]) -> Array:
    shape, strides = _shape(item, "shapeField"), _integers(item, "strideField")
    buffer = _numbers(item, "dataBuffer", np.dtype(np.float64))
    first = _whole(item.get("offsetField", 0), "'offsetField'")
    for what, expected, found in (
        ("the length of 'strideField'", len(shape), len(strides)),
        ("'rankField'", len(shape), item.get("rankField", len(shape))),
        ("'numElements'", len(buffer), item.get("numElements", len(buffer))),
    ):
        if _unquoted(found) != expected:
            raise ValueError(f"expected {what} to be {expected}, found {brief(found)}")
    kind = item.get("typeField", "real")  # ND4J dropped the field along with complex arrays.
    if kind == "complex":
        shape, strides = (*shape, 2), (*strides, 1)
    elif kind != "real":
        raise ValueError(f"expected 'typeField' to be 'real' or 'complex', found {brief(kind)}")
    nd4j.check_layout(len(buffer), shape, strides, first)
    array = nd4j.lay_out(buffer, shape, strides, first)
    return array if kind == "real" else np.ascontiguousarray(array).view(np.complex128)[..., 0]


def _from_base64(text: str, outer: Reader) -> Array:
    try:
        # Encoders differ in their line breaks, alphabet and padding.
        letters = "".join(text.split()).rstrip("=").translate(URL_ALPHABET)
        stream = base64.b64decode(letters, validate=True, padded=False)
        reader = Reader(io.BytesIO(stream), "nd4j")
        reader.configure_like(outer)
        array = nd4j.read_array(reader)
        if reader.peek(1):
            raise reader.error("expected the end of the stream, found more bytes", reader.offset)
    except ValueError as error:
        raise ValueError(f"expected the base64 of one ND4J array in 'array': {error}") from None
    return array


def _list(item: dict[str, Any], key: str) -> list[Any]:
    value = item.get(key)
    if not isinstance(value, list):
        raise ValueError(f"expected a list in {key!r}, found {brief(value) if key in item else 'no such key'}")
    return value


def _unquoted(value: Any) -> Any:
    """The number that a string spells, as writers that guard 64-bit integers quote them. Anything else as it is."""
    if type(value) is not str:
        return value
    if match := NUMBER.fullmatch(value):
        return float(value) if match.lastindex else _parse_int(value)
    return NON_FINITE.get(value, value)


def _parse_int(word: str) -> int | float:
    return -0.0 if word == "-0" else int(word)  # Tools such as jq write -0.0 as -0.


def _whole(value: Any, where: str) -> int:
    """An integer, which some tools spell 3.0. Past 2**53 that spelling has already lost digits."""
    value = _unquoted(value)
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) <= 2**53):
        return int(value)
    raise ValueError(f"expected an integer in {where}, found {brief(value)}")


def _integers(item: dict[str, Any], key: str) -> Shape:
    return tuple(_whole(value, repr(key)) for value in _list(item, key))


def _shape(item: dict[str, Any], key: str) -> Shape:
    shape = _integers(item, key)
    if len(shape) > nd4j.MAX_WRITTEN_RANK or not all(0 <= length < 2**63 for length in shape):
        raise ValueError(f"expected up to {nd4j.MAX_WRITTEN_RANK} lengths in {key!r}, found {brief(list(shape))}")
    return shape


def _numbers(item: dict[str, Any], key: str, dtype: DType) -> Array:
    """A flat list as `dtype`, refusing any value that the cast would do more than round."""
    values = _list(item, key)
    kinds = set(map(type, values))
    if dtype.kind in "biu":
        if not kinds <= ({int, bool} if dtype.kind == "b" else {int}):
            values = [_whole(value, f"{key!r} at index {i}") for i, value in enumerate(values)]
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if values and not low <= min(values) <= max(values) <= high:
            index = next(i for i, value in enumerate(values) if not low <= value <= high)
            raise ValueError(f"expected {low} to {high} in {key!r} at index {index}, found {brief(values[index])}")
        return np.array(values, dtype)

    if not kinds <= {int, float}:
        values = [_real(value, key, i) for i, value in enumerate(values)]
    try:
        exact = np.array(values, np.float64)
    except OverflowError:
        raise ValueError(f"expected values that fit {dtype} in {key!r}, found a larger integer") from None
    with np.errstate(all="ignore"):
        rounded = exact.astype(dtype, copy=False)
        overflows = np.flatnonzero(np.isinf(rounded) & np.isfinite(exact))
    if overflows.size:
        index = int(overflows[0])
        raise ValueError(f"expected a value that fits {dtype} in {key!r} at index {index}, found {exact[index]}")
    return rounded


def _real(value: Any, key: str, index: int) -> Any:
    value = _unquoted(value)
    if type(value) in (int, float):
        return value
    raise ValueError(f"expected a number in {key!r} at index {index}, found {brief(value)}")


def write_text(writer: Writer, data: Data) -> None:
    """Write the form of `NDArrayTextSerializer`."""
    _write_each(writer, data, _write_text)


def write_buffer(writer: Writer, data: Data) -> None:
    """Write the form of `VectorSerializer`."""
    _write_each(writer, data, _write_buffer)


def write_base64(writer: Writer, data: Data) -> None:
    """Write the form of `NDArraySerializer`."""
    _write_each(writer, data, _write_base64)


def _write_each(writer: Writer, data: Data, write_one: Callable[[Writer, Savable], None]) -> None:
    arrays = nd4j.checked_arrays(data)
    opening, closing = (b"[", b"]\n") if isinstance(data, list) else (b"", b"\n")
    writer.write(opening)
    for index, array in enumerate(arrays):
        writer.write(b",\n" if index else b"")
        write_one(writer, array)
    writer.write(closing)


def _write_text(writer: Writer, array: Savable) -> None:
    fields = {"dataType": nd4j.TYPES[name_of(array.dtype)][0], "shape": array.shape}
    writer.write(f'{json.dumps(fields)[:-1]}, "data": ['.encode())
    _write_numbers(writer, array)
    writer.write(b"]}")


def _write_buffer(writer: Writer, array: Savable) -> None:
    order, strides, in_order = nd4j.stored_layout(array)
    fields = {
        "shapeField": array.shape,
        "strideField": strides,
        "offsetField": 0,
        "typeField": "real",
        "rankField": len(array.shape),
        "numElements": math.prod(array.shape),
        "orderingField": order,
    }
    writer.write(b'{"dataBuffer": [')
    _write_numbers(writer, in_order)
    writer.write(f"], {json.dumps(fields)[1:]}".encode())


def _write_numbers(writer: Writer, array: Savable) -> None:
    separator = ""
    for piece in writer.pieces(array, PIECE_BYTES):
        flat = piece.ravel()
        if flat.dtype.kind in "biu":
            values = (flat.astype(np.uint8) if flat.dtype.kind == "b" else flat).tolist()
        else:
            with np.errstate(invalid="ignore"):  # widening a signalling NaN
                flat = flat.astype(np.float64)
            values = flat.tolist()
            for index in np.flatnonzero(~np.isfinite(flat)):
                values[index] = json.dumps(values[index])
        writer.write(f"{separator}{json.dumps(values)[1:-1]}".encode())
        separator = ", "


def _write_base64(writer: Writer, array: Savable) -> None:
    writer.write(b'{"array": "')
    encoder = _Base64(writer)
    nd4j.write_array(Writer(cast("IO[bytes]", encoder), writer.progress), array)
    writer.write(base64.b64encode(encoder.held) + b'"}')


class _Base64:
    """A sink that encodes as it goes, holding back what does not yet fill a group of three bytes."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self.held = b""

    def write(self, data: bytes) -> None:
        data = self.held + data
        whole = len(data) - len(data) % 3
        self._writer.write(base64.b64encode(data[:whole]))
        self.held = data[whole:]
