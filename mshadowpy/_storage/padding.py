"""The row pitch of a padded container."""

CACHE_LINE_BYTES = 64
SHORT_ROW_BYTES = 256
SHORT_ROW_ALIGNMENT = 16  # mshadow's
CACHE_WAY_BYTES = 4096  # rows this far apart compete for one set of the first-level cache


def pitch_bytes(row_bytes: int) -> int:
    """Return the distance between the starts of two padded rows."""
    unit = SHORT_ROW_ALIGNMENT if row_bytes < SHORT_ROW_BYTES else CACHE_LINE_BYTES
    pitch = -(-row_bytes // unit) * unit
    return pitch + CACHE_LINE_BYTES if pitch and pitch % CACHE_WAY_BYTES == 0 else pitch
