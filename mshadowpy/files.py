"""Saving and loading tensors: MXNet, ND4J, npy, npz and safetensors files.

The formats are imported on first use, to keep `import mshadowpy` short.
"""

import io
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any

import numpy as np

from ._runtime.threads import get_num_threads
from ._storage.device import check_device, is_host
from ._storage.pool import empty_array
from ._tensor.convert import adopt, asarray
from ._tensor.tensor import Tensor
lazy from ._formats import atomic, registry, safetensors
lazy from ._formats.reader import Reader
lazy from ._formats.writer import Writer

__all__ = ["load", "load_metadata", "save"]

type Target = str | os.PathLike[str] | IO[bytes] | io.IOBase
type Source = Target | bytes | bytearray | memoryview


def save(target: Target, data: Any, *, format: str | None = None, metadata: Mapping[str, str] | None = None) -> None:
    """Write a tensor, a list of tensors or a dict of them by name, to a path or a binary stream.

    `format` defaults to the one that the path's suffix names (.params, .nd, .nd4j, .json, .npy, .npz, .safetensors),
    and otherwise to npy for one tensor and npz for several. Only safetensors holds `metadata`. What the format cannot
    hold raises ValueError before anything is written.

    A path is replaced atomically and durably: after any failure the old file is whole. Padded, strided and pending
    tensors, and those on a GPU, are written piece by piece, with no full copy.
    """
    path = os.fsdecode(target) if isinstance(target, str | os.PathLike) else None
    if path is None and not hasattr(target, "write"):
        raise TypeError(f"save(target, data): expected a path or a binary stream first, got {type(target).__name__}")
    if isinstance(data, Mapping):
        _require_text(data.keys(), "names")
    if metadata is not None:
        metadata = dict(metadata)
        _require_text([*metadata.keys(), *metadata.values()], "metadata keys and values")
    arrays = _map(_savable, data)
    if format is None:
        format = registry.format_of_suffix(path or "") or ("npz" if isinstance(arrays, list | dict) else "npy")
    registry.check_fits(registry.check_name(format), arrays, metadata)

    opened: AbstractContextManager[Any] = nullcontext(target) if path is None else atomic.replacing(path)
    with opened as stream:
        registry.write(Writer(stream), format, arrays, metadata)


def load(source: Source, *, format: str | None = None, mmap: bool = False, device: str | None = None) -> Any:
    """Read a tensor, a list or a dict by name, from a path, a binary stream or bytes.

    The content decides the format, unless `format` is given. With `mmap=True`, arrays that a file holds as memory
    would are read-only views of it, and the others are read as usual. Bad bytes raise `FormatError`, and a source
    that is already at its end raises EOFError. Nothing is ever unpickled.
    """
    check_device(device)
    with _open(source) as stream:
        reader = Reader(stream, allocate=empty_array)
        reader.threads = get_num_threads()
        if mmap:
            reader.map_file()
        return _map(lambda array: _tensor(array, device), registry.read(reader, format).data)


def load_metadata(source: Source) -> dict[str, str]:
    """The metadata of a safetensors file, without loading its tensors. The other formats have none, and give {}."""
    with _open(source) as stream:
        reader = Reader(stream)
        registry.identify(reader)
        return safetensors.read_metadata(reader) if reader.format == "safetensors" else {}


def _open(source: Source) -> AbstractContextManager[Any]:
    if isinstance(source, str | os.PathLike):
        return open(source, "rb")
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if not hasattr(source, "read"):
        raise TypeError(f"expected a path, a binary stream or bytes to load from, got {type(source).__name__}")
    return nullcontext(source)


def _map(function: Callable[[Any], Any], data: Any) -> Any:
    if isinstance(data, Mapping):
        return {name: None if value is None else function(value) for name, value in data.items()}
    if isinstance(data, list | tuple):
        return [None if value is None else function(value) for value in data]
    return function(data)


def _require_text(items: Any, what: str) -> None:
    for item in items:
        if not isinstance(item, str):
            raise TypeError(f"{what} must be str, got {type(item).__name__}: {item!r}")


def _savable(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value if value.pending or not is_host(value.device) else value.numpy()
    if type(value) is np.ndarray:
        array = value
    elif isinstance(value, np.ndarray) and hasattr(value, "mask"):
        raise TypeError("no format holds a masked array's mask; save .filled() or .data, and .mask beside it")
    else:
        array = np.asarray(value)
    if array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16":
        raise TypeError(f"expected tensors of numbers or bools to save, got {type(value).__name__} as {array.dtype}")
    return array


def _tensor(array: np.ndarray[Any, Any], device: str | None) -> Tensor:
    # Only a mapped array is read-only, and its file is foreign memory.
    tensor = adopt(array) if array.flags.writeable else asarray(array, copy=False)
    return tensor if device is None else tensor.to_device(device)
