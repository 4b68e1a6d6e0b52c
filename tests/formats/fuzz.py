"""Cuts and mutates one sample under a memory cap. Run as `python -m formats.fuzz SAMPLE [MUTATIONS [SEED]]`."""

import faulthandler
import io
import random
import resource
import struct
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np

from mshadowpy._formats import mshadow
from mshadowpy._formats.errors import FormatError
from mshadowpy._formats.reader import Reader

from . import support as s

HEADROOM_BYTES = 256 << 20
A, B = s.ramp((2, 3)), s.ramp((4,), "int64")
FLAT = A.ravel()
SAMPLES = {
    "mshadow": lambda: struct.pack("<2i", 2, 3) + A.tobytes(),
    "mxnet": lambda: s.mx_file(
        [s.mx_dense(A, version=version) for version in (0, s.V1, s.V2, s.V3)], [b"a", b"b", b"c", b"d"]
    ),
    "mxnet-sparse": lambda: s.mx_file(
        [s.mx_sparse((5, 3), A, [1, 3]), s.mx_sparse((2, 4), [1, 2, 3], [0, 3, 1], [0, 2, 3])]
    ),
    "nd4j": lambda: s.nd_array(FLAT, (2, 3), (1, 2)),
    "nd4j-int": lambda: s.nd_array(FLAT, (2, 1, 3), (3, 3, 1), "JAVACPP"),
    "nd4j-early": lambda: s.nd_early(FLAT, (2, 3), (3, 1)),
    "dl4j": lambda: s.zip_bytes(
        {"configuration.json": b"{}", "coefficients.bin": s.nd_array(FLAT, (1, 6), (1, 1))}, zipfile.ZIP_DEFLATED
    ),
    "json-text": lambda: s.dump("nd4j-json", [A, B]).strip(),
    "json-buffer": lambda: s.dump("nd4j-json-buffer", A.astype("f8").T).strip(),
    "json-base64": lambda: s.dump("nd4j-json-base64", A).strip(),
    "npy": lambda: s.npy_bytes(A),
    "npz": lambda: s.dump("npz", {"a": A, "b": B}),
    "npz-deflated": lambda: s.zip_bytes({"a.npy": s.npy_bytes(A), "b.npy": s.npy_bytes(B)}, zipfile.ZIP_DEFLATED),
    "npz-large": lambda: s.zip_bytes({"a.npy": s.npy_bytes(np.zeros(9000, "f4"))}, zipfile.ZIP_DEFLATED),
    "npz-sparse": lambda: s.zip_bytes(s.mx2_sparse("w", "row_sparse", [5, 3], data=A, indices=[1, 3])),
    "safetensors": lambda: s.dump("safetensors", {"a": A, "b": B}, {"k": "v"}),
}
CHECKSUMMED = ("dl4j", "npz", "npz-deflated", "npz-large", "npz-sparse")
EXTREMES = [
    value.to_bytes(width, order)
    for width in (4, 8)
    for value in (0, 1 << 28, (1 << 8 * width - 1) - 1, 1 << 8 * width - 1, (1 << 8 * width) - 1)
    for order in ("little", "big")
] + [b"9999999999", b"-", b"null", b"[", b"1e999", b'""']


def mutate(data, generator):
    mutant = bytearray(data)
    for _ in range(generator.choice((1, 1, 2, 4))):
        at = generator.randrange(len(mutant))
        patch = generator.choice((bytes([mutant[at] ^ 1 << generator.randrange(8)]), generator.randbytes(1), None))
        patch = patch or generator.choice(EXTREMES)
        mutant[at : at + generator.choice((len(patch),) * 4 + (0, 1, 2))] = patch
    return bytes(mutant)


def attempt(name, stream, **options):
    """What loads, or the exception's type for the two that bad bytes may raise."""
    try:
        if name == "mshadow":
            return mshadow.read_records(Reader(stream, name), [(A.dtype, 2)], "int32", False)
        return s.load(stream, **options)
    except FormatError as error:
        assert error.format and error.offset >= 0
        return FormatError
    except EOFError:
        return EOFError


def outcomes(name, data, file):
    """The results of mapping a file and of reading memory and a pipe, one at a time, after listing the file."""
    file.seek(0)
    file.write(data)
    file.truncate()
    file.seek(0)
    attempt(name, file, skim=True)
    file.seek(0)
    yield attempt(name, file, mmap=True)
    yield attempt(name, io.BytesIO(data))
    yield attempt(name, s.Trickle(data, 61))


def check_mutant(name, data, file, original):
    """Holds one result at a time, because a mutated sparse shape can take up most of the cap."""
    results = outcomes(name, data, file)
    assert next(results) is not EOFError  # A mapping skips the checksums.
    for outcome in results:
        assert outcome is not EOFError
        if name in CHECKSUMMED and outcome is not FormatError:
            s.assert_same(outcome, original)
        del outcome


def run(name, mutations, seed, file):
    sample = SAMPLES[name]()
    *_, original = outcomes(name, sample, file)
    assert not isinstance(original, type)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + HEADROOM_BYTES,) * 2)

    for length in range(len(sample)):
        for outcome in outcomes(name, sample[:length], file):
            assert outcome is (FormatError if length else EOFError), f"{name} cut at {length} gave {outcome}"

    generator = random.Random(f"{name} {seed}")
    for _ in range(mutations):
        data = mutate(sample, generator)
        try:
            check_mutant(name, data, file, original)
        except BaseException as error:
            error.add_note(f"{name}: {data!r}")
            raise


if __name__ == "__main__":
    faulthandler.enable()
    warnings.simplefilter("ignore")  # NumPy's header parser warns of old spellings that a mutation can produce.
    np.seterr(all="raise")
    name, mutations, seed = *sys.argv[1:], *("600", "0")[len(sys.argv) - 2 :]
    with tempfile.TemporaryFile() as scratch:
        run(name, int(mutations), seed, scratch)
