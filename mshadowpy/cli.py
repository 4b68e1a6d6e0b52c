"""The `mshadowpy` command: list a tensor file's contents, or convert it to another format."""

import argparse
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO

from ._formats import archive, atomic, mshadow, registry
from ._formats.arrays import DType, Progress, dtype_named, name_of, size_in_bytes
from ._formats.contents import Contents, Data, brief, by_name, values_of
from ._formats.reader import MAX_RANK, Reader
from ._formats.writer import Writer

RAW = "mshadow"
STANDARD_STREAM = "-"
FAILED, INTERRUPTED, BROKEN_PIPE = 1, 130, 141  # argparse exits with 2 for bad usage
BAR_COLUMNS = 30
REDRAW_SECONDS = 0.1


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status."""
    options = _parser().parse_args(argv)
    _check_raw_options(options)
    try:
        options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit.
        return BROKEN_PIPE
    except KeyboardInterrupt:
        return INTERRUPTED
    except FileExistsError as error:
        _say(f"error: {error.filename} exists; --force overwrites it")
    except OSError as error:
        _say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error.strerror or error}")
    except (ValueError, EOFError, ImportError, MemoryError) as error:
        _say(f"error: {options.source}: {str(error) or 'out of memory'}")
    else:
        return 0
    return FAILED


def _parser() -> argparse.ArgumentParser:
    formats = [*registry.FORMATS, RAW]
    source = argparse.ArgumentParser(add_help=False)
    source.add_argument("source", metavar="SRC", help="the file to read, or - for standard input")
    source.add_argument(
        "--from", dest="source_format", choices=formats, metavar="FORMAT", help="by default, what the content says"
    )
    raw = source.add_argument_group("raw mshadow records", "--dtype and --ranks together mean --from mshadow.")
    raw.add_argument("--dtype", type=_dtypes, help="of every record, or of each: float32 or float32,int32")
    raw.add_argument("--ranks", type=_ranks, help="of the records in turn, repeated to the end: 2 or 2,1")
    raw.add_argument("--index-dtype", choices=mshadow.INDEX_CODES, default="int32", help="of shapes; default int32")
    raw.add_argument("--reversed-shape", action="store_true", help="last axis first, as mshadow 1.0 and 1.1 wrote")

    epilog = f"Formats: {', '.join(formats)}."
    parser = argparse.ArgumentParser(prog="mshadowpy", description="Inspect and convert tensor files.", epilog=epilog)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    info = commands.add_parser("info", parents=[source], help="list names, shapes, dtypes and sizes", epilog=epilog)
    info.set_defaults(run=_info, parser=info)
    convert = commands.add_parser("convert", parents=[source], help="write a file in another format", epilog=epilog)
    convert.set_defaults(run=_convert, parser=convert)
    convert.add_argument("target", metavar="DST", help="the file to write, or - for standard output")
    convert.add_argument("--to", choices=formats, metavar="FORMAT", help="by default, what the suffix of DST says")
    convert.add_argument("--to-index-dtype", choices=mshadow.INDEX_CODES, help="for --to mshadow; as --index-dtype")
    convert.add_argument("--only", action="append", metavar="NAME", help="keep this array; may be repeated")
    convert.add_argument("-f", "--force", action="store_true", help="overwrite DST")
    return parser


def _dtypes(text: str) -> list[DType]:
    known = sorted({*registry.NUMPY_DTYPES, "bfloat16"})
    for name in text.split(","):
        if name.strip() not in known:
            raise argparse.ArgumentTypeError(f"expected one of {', '.join(known)}, got {name!r}")
    return [dtype_named(name.strip()) for name in text.split(",")]


def _ranks(text: str) -> list[int]:
    if not all(word.strip().isdecimal() and int(word) <= MAX_RANK for word in text.split(",")):
        raise argparse.ArgumentTypeError(f"expected ranks from 0 to {MAX_RANK} with commas between, got {text!r}")
    return [int(word) for word in text.split(",")]


def _check_raw_options(options: argparse.Namespace) -> None:
    if not (options.source_format == RAW or options.dtype or options.ranks or options.reversed_shape):
        return
    if options.source_format not in (None, RAW):
        options.parser.error(f"--dtype, --ranks and --reversed-shape do not apply to {options.source_format}")
    if not (options.dtype and options.ranks):
        options.parser.error("raw mshadow records need both --dtype and --ranks")
    count = max(len(options.dtype), len(options.ranks))
    if {len(options.dtype), len(options.ranks)} - {1, count}:
        options.parser.error(f"--dtype lists {len(options.dtype)} records, but --ranks lists {len(options.ranks)}")
    options.source_format = RAW
    options.kinds = [
        (options.dtype[i % len(options.dtype)], options.ranks[i % len(options.ranks)]) for i in range(count)
    ]


def _read(options: argparse.Namespace, *, skim: bool, progress: Progress | None = None) -> tuple[str, Contents]:
    """The source's format and contents."""
    path = options.source
    with nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else open(path, "rb") as stream:
        reader = Reader(stream)
        reader.skim, reader.progress = skim, progress
        # A mapped zip's checksums go unread, and converting it would put good ones on damaged data.
        if not skim and reader.peek(4) not in archive.MAGICS:
            reader.map_file()
        if options.source_format == RAW:
            reader.format = RAW
            arrays = mshadow.read_records(reader, options.kinds, options.index_dtype, options.reversed_shape)
            contents = Contents(arrays[0] if len(arrays) == 1 else arrays)
        else:
            contents = registry.read(reader, options.source_format)
        if reader.peek(1):
            contents.skipped.append(f"whatever follows byte {reader.offset}")
    return reader.format, contents


def _info(options: argparse.Namespace) -> None:
    format, contents = _read(options, skim=True)
    rows, total = [("name", "shape", "dtype", "bytes")], 0
    for name, array in by_name(contents.data).items():
        if array is None:
            rows.append((_printable(name), "None", "-", "0"))
        else:
            total += size_in_bytes(array)
            rows.append((_printable(name), str(array.shape), name_of(array.dtype), str(size_in_bytes(array))))
    # One very long name must not pad every other row to its length.
    widths = [min(max(map(len, column)), 80) for column in zip(*rows, strict=True)]
    print(f"{format}: {len(rows) - 1} {'array' if len(rows) == 2 else 'arrays'}, {_size(total)}")
    for name, shape, dtype, size in rows:
        print(f"{name:<{widths[0]}}  {shape:<{widths[1]}}  {dtype:<{widths[2]}}  {size:>{widths[3]}}")
    for key, value in contents.metadata.items():
        print(_printable(f"metadata: {key} = {value}"))
    for skipped in contents.skipped:
        print(_printable(f"not an array: {skipped}"))


def _convert(options: argparse.Namespace) -> None:
    format: str = options.to or registry.format_of_suffix(options.target) or ""
    if not format:
        options.parser.error(f"the suffix of {options.target!r} names no format; give one with --to")
    if options.target == STANDARD_STREAM and sys.stdout.isatty() and "json" not in format:
        options.parser.error(f"{format} is binary, and standard output is a terminal")

    # The target opens first, so that a refusal comes before the long part.
    with _open_target(options) as stream:
        with _progress("reading", None) as progress:
            _, contents = _read(options, skim=False, progress=progress)
        data, metadata, left_out = _fit(contents, format, options.only)
        total = sum(size_in_bytes(array) for array in values_of(data) if array is not None)
        with _progress("writing", total) as progress:
            writer = Writer(stream, progress)
            if format == RAW:
                mshadow.write_records(writer, values_of(data), options.to_index_dtype or options.index_dtype)
            else:
                registry.write(writer, format, data, metadata)
    for what in left_out:
        _say(f"left out: {what}")


def _open_target(options: argparse.Namespace) -> AbstractContextManager[IO[bytes]]:
    if options.target == STANDARD_STREAM:
        return nullcontext(sys.stdout.buffer)
    return atomic.replacing(options.target, overwrite=options.force)


def _fit(contents: Contents, format: str, only: list[str] | None) -> tuple[Data, dict[str, str], list[str]]:
    """The data and metadata to write, and what that leaves out. Labels can be left out, but never an array."""
    data: Data = contents.data
    metadata, left_out = contents.metadata, list(contents.skipped)
    if only:
        named = by_name(data)
        if missing := [name for name in only if name not in named]:
            raise ValueError(f"no array is named {brief(missing[0])}; `mshadowpy info` lists the names")
        data = {name: named[name] for name in only} if isinstance(data, dict) else [named[name] for name in only]

    holds = ("a list",) if format == RAW else registry.FORMATS[format].holds
    if metadata and "metadata" not in holds:
        metadata = {}
        left_out.append(f"the metadata, which {format} cannot hold")
    if "names" not in holds:
        if isinstance(data, dict):
            left_out.append(f"the names, which {format} cannot hold; the order is kept")
        values = values_of(data)
        data = values[0] if len(values) == 1 and values[0] is not None else values
        if len(values) > 1 and "a list" not in holds:
            raise ValueError(f"{format} holds one array, not {len(values)}; choose one with --only, or write npz")

    if format != RAW:
        registry.check_fits(format, data, metadata)
    elif any(array is None for array in values_of(data)):
        raise ValueError("mshadow cannot hold None; choose the other arrays with --only")
    return data, metadata, left_out


@contextmanager
def _progress(verb: str, total: int | None) -> Iterator[Progress | None]:
    """A function that advances a bar on standard error; None unless that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    done, next_draw = 0, 0.0

    def advance(count: int) -> None:
        nonlocal done, next_draw
        done += count
        if time.monotonic() < next_draw and done != total:
            return
        next_draw = time.monotonic() + REDRAW_SECONDS
        line = _size(done)
        if total:
            line = f"[{'#' * (BAR_COLUMNS * done // total):<{BAR_COLUMNS}}] {100 * done // total:3}% of {_size(total)}"
        print(f"\r{verb} {line}\x1b[K", end="", file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _size(count: int) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} bytes"


def _printable(text: str) -> str:
    """Text from a file, with whatever could move the cursor or not be encoded turned into an escape."""
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _say(message: str) -> None:
    print(f"mshadowpy: {_printable(message)}", file=sys.stderr)
