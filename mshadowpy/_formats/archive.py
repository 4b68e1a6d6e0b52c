"""Zip archives of arrays, opened so that no size in them is trusted. Nothing is ever extracted to disk."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from .arrays import SCRATCH_BYTES
from .contents import brief, unique
from .errors import FormatError
from .reader import Reader

MAGICS = (b"PK\3\4", b"PK\5\6")  # a member; the end of an archive that has none
# Deflate cannot pass 1032 to 1, and an array of zeros comes close to that.
MAX_EXPANSION = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
# Each read through zipfile costs as much as copying many kilobytes, so a small member is read in one.
WHOLE_MEMBER_BYTES = 16 << 10
END_RECORD = struct.Struct("<4s6xH10x")  # the magic and the member count
LOCAL_HEADER = struct.Struct("<26xHH")  # the lengths of the name and the extra field, which follow it
# What zipfile raises for damaged, encrypted and unsupported archives.
DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, RuntimeError, OverflowError)


class Archive:
    """The members of the zip that fills the rest of a seekable reader."""

    def __init__(self, reader: Reader) -> None:
        assert reader.end is not None
        self.reader = reader
        self._end = reader.end
        try:
            self._zip = zipfile.ZipFile(reader.stream)
            self._check_directory()
            # `filename` has been treated as a path; `orig_filename` is the text as stored.
            self.members = unique((info.orig_filename, info) for info in self._zip.infolist())
        except DAMAGE as error:
            raise reader.error(f"expected a whole zip archive: {error}", self._end) from None

    def _check_directory(self) -> None:
        infos = self._zip.infolist()
        # zipfile stops without complaint where a damaged entry swallows those after it.
        self.reader.stream.seek(max(self._end - END_RECORD.size - len(self._zip.comment), 0))
        magic, count = END_RECORD.unpack(self.reader.stream.read(END_RECORD.size))
        if magic == MAGICS[1] and count not in (len(infos) & 0xFFFF, 0xFFFF):
            raise ValueError(f"its directory should list {count} members, but lists {len(infos)}")
        # zipfile finds the last archive in the stream, which need not be the one that starts here.
        position = min((info.header_offset for info in infos), default=self._zip.start_dir)
        if position != self.reader.offset:
            raise ValueError(f"its directory describes one that starts at byte {position}")
        for info in sorted(infos, key=lambda info: info.header_offset):
            if info.header_offset < position:
                raise ValueError(f"member {brief(info.orig_filename)} overlaps the one before it")
            position = info.header_offset + LOCAL_HEADER.size + info.compress_size
        if position > self._zip.start_dir:
            raise ValueError(f"its members run to byte {position}, past the directory at {self._zip.start_dir}")

    @contextmanager
    def open(self, name: str) -> Iterator[Reader]:
        """A reader of one member. Its errors come out with the member's name and place."""
        info = self.members[name]
        try:
            if info.compress_type not in MAX_EXPANSION:
                raise ValueError(f"expected it stored or deflated, found compression method {info.compress_type}")
            most = info.compress_size * MAX_EXPANSION[info.compress_type]
            if info.file_size > most:
                raise ValueError(f"expected at most {most} bytes out of {info.compress_size}, found {info.file_size}")
            with self._zip.open(info) as stream:
                if info.file_size <= WHOLE_MEMBER_BYTES:
                    # Asking for one byte more makes zipfile compare the checksum of an empty member too.
                    member = Reader(io.BytesIO(stream.read(info.file_size + 1)), self.reader.format)
                else:
                    member = _LargeMember(stream, self.reader.format)
                    member.end = info.file_size
                member.configure_like(self.reader)
                if self.reader.mapping is not None and info.compress_type == zipfile.ZIP_STORED:
                    lengths = LOCAL_HEADER.unpack_from(self.reader.mapping, info.header_offset)
                    start = info.header_offset + LOCAL_HEADER.size + sum(lengths)
                    member.mapping = self.reader.mapping[start : start + info.file_size]
                yield member
        except FormatError as error:
            problem = f"member {brief(name)}, at its byte {error.offset}: {error.problem}"
            raise self.reader.error(problem, info.header_offset) from None
        except DAMAGE as error:
            problem = f"member {brief(name)}: {str(error) or 'expected more data than the archive holds'}"
            raise self.reader.error(problem, info.header_offset) from None

    def finish(self) -> None:
        """Leave the stream after the archive."""
        self.reader.stream.seek(0, io.SEEK_END)
        self.reader.offset = self._end


class _LargeMember(Reader):
    """Reads one array from a member, where seeking would mean decompressing."""

    def peek(self, count: int) -> bytes:
        assert isinstance(self.stream, zipfile.ZipExtFile)
        return self.stream.peek(count)[:count]

    def skip(self, count: int, what: str) -> None:
        self.require(count, what)
        self._advance(count)  # The array is the last thing read, so the stream can stay behind.

    def _readinto(self, target: memoryview) -> int:
        # zipfile makes a bytes object of each read, which should stay in the cache until it is copied.
        return super()._readinto(target[: SCRATCH_BYTES // 2])
