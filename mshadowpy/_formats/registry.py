"""The table of formats: how each is recognised, what it can hold, and who reads and writes it."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass

from . import archive, mxnet, nd4j, nd4j_json, npy, npz, safetensors
from .arrays import dtype_named, name_of
from .contents import Contents, Data, brief, values_of
from .reader import Reader
from .writer import Writer

# Enough to tell the formats apart, and less than the smallest binary file, so a stream is never read too far.
HEAD_BYTES = 12
NUMPY_DTYPES = {*nd4j.TYPES, *(dtype_named(name).name for name in ("longdouble", "F", "D", "G"))} - {"bfloat16"}
# MXNet 1.9 has flags for these, but cannot load an array of them.
MXNET_DTYPES = set(mxnet.FLAGS) - {"int16", "uint16", "uint32", "uint64"}


@dataclass(frozen=True)
class Format:
    """One format's functions, and what it holds beyond a single array."""

    read: Callable[[Reader], Contents]
    write: Callable[..., None]
    suffixes: tuple[str, ...]
    dtypes: Collection[str]
    holds: Collection[str] = ()


def _read_nd4j(reader: Reader) -> Contents:
    return npz.read(reader) if reader.peek(4) in archive.MAGICS else nd4j.read(reader)


FORMATS = {
    "npy": Format(npy.read, npy.write, (".npy",), NUMPY_DTYPES),
    "npz": Format(npz.read, npz.write, (".npz",), NUMPY_DTYPES, ("a list", "names")),
    "safetensors": Format(
        safetensors.read, safetensors.write, (".safetensors",), safetensors.CODES, ("a list", "names", "metadata")
    ),
    "mxnet": Format(mxnet.read, mxnet.write, (".params", ".nd"), MXNET_DTYPES, ("a list", "names", "None")),
    "nd4j": Format(_read_nd4j, nd4j.write, (".nd4j",), nd4j.TYPES, ("a list",)),
    "nd4j-json": Format(nd4j_json.read, nd4j_json.write_text, (".json",), nd4j.TYPES, ("a list",)),
    "nd4j-json-base64": Format(nd4j_json.read, nd4j_json.write_base64, (), nd4j.TYPES, ("a list",)),
    "nd4j-json-buffer": Format(nd4j_json.read, nd4j_json.write_buffer, (), ("float64",), ("a list",)),
}


def check_name(format: str) -> str:
    """`format`, if it names one."""
    if format not in FORMATS:
        hint = "; mshadow's record goes through save_binary and load_binary" if format == "mshadow" else ""
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, got {format!r}{hint}")
    return format


def identify(reader: Reader, format: str | None = None) -> None:
    """Set `reader.format` to `format`, or to what the first bytes say."""
    if format is not None:
        reader.format = check_name(format)
    reader.require_start()
    if format is not None:
        return
    head = reader.peek(HEAD_BYTES)
    # safetensors goes first: its header's length can be anything, MXNet's magic number included.
    for name, found in (
        ("safetensors", safetensors.recognises(head)),
        ("mxnet", head.startswith(mxnet.MAGIC)),
        ("npy", head.startswith(npy.MAGIC)),
        ("npz", head.startswith(archive.MAGICS)),
        ("nd4j", nd4j.recognises(head)),
        ("nd4j-json", nd4j_json.recognises(head)),
    ):
        if found:
            reader.format = name
            return
    if head.startswith(b"\x1f\x8b"):
        hint = "this is gzip: decompress it, or load from gzip.open(...)"
    elif head.isascii() and b"".join(head.split()).decode().isprintable():
        hint = "this is text, and ND4J's JSON starts with { or [, with no comment or other text before it"
    else:
        hint = "a raw mshadow record has no header to go by, and needs its dtype and rank to be given"
    raise reader.error(f"expected an MXNet, ND4J, npy, npz or safetensors file, found {head!r}; {hint}")


def read(reader: Reader, format: str | None = None) -> Contents:
    """Everything in the file at the reader's position."""
    identify(reader, format)
    return FORMATS[reader.format].read(reader)


def format_of_suffix(path: str) -> str | None:
    """The format that a file of this name is saved in."""
    suffix = os.path.splitext(path)[1].lower()
    return next((name for name, format in FORMATS.items() if suffix in format.suffixes), None)


def check_fits(format: str, data: Data, metadata: dict[str, str] | None) -> None:
    """Refuse what the format cannot hold, naming the formats that can."""
    values = values_of(data)
    needs = {
        "a list": isinstance(data, list),
        "names": isinstance(data, dict),
        "None": any(value is None for value in values),
        "metadata": bool(metadata),
    }
    dtypes = sorted({name_of(value.dtype) for value in values if value is not None})

    def lacks(name: str) -> list[str]:
        missing = [need for need, needed in needs.items() if needed and need not in FORMATS[name].holds]
        return missing + [f"dtype {brief(dtype)}" for dtype in dtypes if dtype not in FORMATS[name].dtypes]

    if missing := lacks(format):
        able = [repr(name) for name, other in FORMATS.items() if other.suffixes and not lacks(name)]
        advice = f"use format {' or '.join(able)}" if able else "no one format holds all of this data"
        raise ValueError(f"{format} cannot hold {' or '.join(missing)}; {advice}")


def write(writer: Writer, format: str, data: Data, metadata: dict[str, str] | None = None) -> None:
    """Write data that `check_fits` has passed."""
    FORMATS[format].write(writer, data, *([metadata] if metadata else []))
