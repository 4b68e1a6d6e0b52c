"""Writes a picture with the standard library alone."""

import struct
import zlib
from pathlib import Path

import mshadowpy as ms


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def write_png(path: Path, pixels: ms.Tensor) -> None:
    """Write (H, W, 3) values from 0 to 1 as 8-bit RGB."""
    height, width, _ = pixels.shape
    rows = (pixels.clip(0, 1) * 255 + 0.5).astype(ms.uint8).reshape(height, 3 * width)
    data = zlib.compress(ms.pad(rows, ((0, 0), (1, 0))).tobytes())  # each row starts with its filter: none
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + _chunk(b"IHDR", header) + _chunk(b"IDAT", data) + _chunk(b"IEND", b""))
