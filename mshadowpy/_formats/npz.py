"""Zips of arrays: NumPy's and MXNet 2's npz, and DL4J's model files. See docs/formats/numpy.md."""

import io
import os
import sys
import zipfile
from collections.abc import Callable
from types import SimpleNamespace
from typing import IO, cast
lazy import fcntl

from . import nd4j, npy
from .archive import Archive
from .arrays import Array, size_in_bytes
from .contents import Contents, Data, brief, by_name, encode_name, unique
from .reader import Reader
from .sparse import densify
from .writer import Writer

DL4J_ARRAYS = ("coefficients.bin", "updaterState.bin")
SPARSE_PARTS = {b"csr": ("shape", "data", "indices", "indptr"), b"row_sparse": ("shape", "data", "indices")}
MAX_SPARSE_FORMAT_BYTES = 512


def read(reader: Reader) -> Contents:
    """The arrays by member name, without `.npy` or `.bin`."""
    with reader.seekable() as seekable:
        archive = Archive(seekable)
        if any(name.rpartition("/")[2] == DL4J_ARRAYS[0] for name in archive.members):
            reader.format = seekable.format = "nd4j"
        contents = _read_members(archive)
        archive.finish()
    return contents


def _read_members(archive: Archive) -> Contents:
    sparse = {name: parts for name in archive.members if (parts := _sparse_parts(archive, name))}
    in_sparse = {part for parts in sparse.values() for part in parts}
    pairs: list[tuple[str, Array]] = []
    skipped: list[str] = []
    for name, info in archive.members.items():
        if name in sparse:
            pairs.append((name.removesuffix("/format.npy"), _read_sparse(archive, sparse[name])))
        elif name not in in_sparse:
            with archive.open(name) as member:
                if found := _recognise(name, member):
                    pairs.append((name.removesuffix(found[0]), _read_whole(member, found[1])))
                elif info.file_size:
                    skipped.append(f"member {brief(name)}")
    if skipped and not pairs:
        raise archive.reader.error(f"expected a zip of npy or ND4J arrays, found none; it starts with {skipped[0]}")
    try:
        return Contents(unique(pairs), skipped=skipped)
    except ValueError as error:
        raise archive.reader.error(str(error)) from None


def _recognise(name: str, member: Reader) -> tuple[str, Callable[[Reader], Array]] | None:
    """A member's suffix and reader. One that is named as an array must be one, or damage would drop it."""
    # macOS puts each file's attributes into a second member with the same suffix.
    if name.startswith("__MACOSX/") and not member.peek(len(npy.MAGIC)).startswith(npy.MAGIC):
        return None
    if name.endswith(".npy") or member.peek(len(npy.MAGIC)) == npy.MAGIC:
        return ".npy", npy.read_array
    if name.rpartition("/")[2] in DL4J_ARRAYS and member.end:
        return ".bin", nd4j.read_array
    if name.endswith(".bin") and (head := member.peek(6))[:2] != b"\0\0" and nd4j.recognises(head):
        return ".bin", nd4j.read_array
    return None


def _read_whole(member: Reader, read_array: Callable[[Reader], Array]) -> Array:
    array = read_array(member)
    # Only a member that is read to its end has its checksum compared.
    if member.offset != member.end:
        raise member.error(f"expected the member to end with its array, found {member.end} bytes in all", member.offset)
    return array


def _sparse_parts(archive: Archive, name: str) -> list[str]:
    """If this member marks one of MXNet's sparse arrays, the members that hold it."""
    if not name.endswith("/format.npy") or archive.members[name].file_size > MAX_SPARSE_FORMAT_BYTES:
        return []
    with archive.open(name) as member:
        # MXNet gives this member a header that cannot be parsed, with a string type in it.
        header, _, layout = member.read(archive.members[name].file_size, "a sparse format").rpartition(b"\n")
        if b"'descr': '|s" not in header.lower() or layout not in SPARSE_PARTS:
            return []
        parts = [f"{name.removesuffix('format.npy')}{part}.npy" for part in SPARSE_PARTS[layout]]
        for part in parts:
            if part not in archive.members:
                raise member.error(f"expected a member {brief(part)} for this sparse array, found none")
    return parts


def _read_sparse(archive: Archive, parts: list[str]) -> Array:
    arrays: list[Array] = []
    for part in parts:
        with archive.open(part) as member:
            member.skim &= bool(arrays)  # Even a listing needs the values of the first part, the shape.
            arrays.append(_read_whole(member, npy.read_array))
    shape, values, indices, *indptr = arrays
    offset = archive.members[parts[0]].header_offset
    if shape.dtype.kind not in "iu" or shape.ndim != 1:
        raise archive.reader.error(f"expected a vector of integers in {brief(parts[0])}, found {shape.dtype}", offset)
    archive.reader.check_rank(len(shape))
    return densify(archive.reader, tuple(shape.tolist()), values, indices, indptr[0] if indptr else None, offset)


def write(writer: Writer, data: Data) -> None:
    """Write an uncompressed npz. It carries no date, so equal data gives equal bytes."""
    arrays = by_name(data)
    for name in arrays:
        if b"\0" in encode_name(name):
            raise ValueError(f"npz cannot hold the NUL in the name {brief(name)}; use format='safetensors'")
    # Given a stream that cannot seek, zipfile puts each checksum after its member instead of going back.
    forward = cast("IO[bytes]", SimpleNamespace(write=writer.write, flush=lambda: None))
    with zipfile.ZipFile(writer.stream if _can_go_back(writer.stream) else forward, "w") as archive:
        for name, array in arrays.items():
            info = zipfile.ZipInfo(f"{name}.npy")
            info.file_size = len(npy.header_of(array)) + size_in_bytes(array)  # decides whether it needs zip64
            with archive.open(info, "w") as member:
                npy.write(Writer(member, writer.progress), array)


def _can_go_back(stream: IO[bytes]) -> bool:
    """Whether writes are whole, and land where a seek puts them. A gzip stream's and an appending file's do not."""
    if type(stream) is io.BytesIO:
        return True
    if not (isinstance(stream, io.BufferedWriter | io.BufferedRandom) and isinstance(stream.raw, io.FileIO)):
        return False
    return os.path.isfile(stream.fileno()) and not _appends(stream.raw)


def _appends(file: io.FileIO) -> bool:
    if sys.platform == "win32":
        return "a" in file.mode
    return bool(fcntl.fcntl(file, fcntl.F_GETFL) & os.O_APPEND)  # which a shell's >> sets, whatever the mode says
