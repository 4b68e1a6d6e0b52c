"""MXNet's two sparse layouts, made dense. Both its list files and its npz files hold them."""

import numpy as np

from .arrays import Array, Shape
from .reader import Reader, placeholder

# No bytes in the file back a sparse record's dense size, so it needs a limit of its own.
MAX_DENSE_BYTES = 64 << 30


def densify(reader: Reader, shape: Shape, values: Array, indices: Array, indptr: Array | None, offset: int) -> Array:
    """The dense array of a csr record, or without `indptr` of a row_sparse one. Errors cite `offset`."""
    size = reader.check_shape(shape, values.dtype.itemsize)
    if reader.skim:
        return placeholder(shape, values.dtype)
    if size > MAX_DENSE_BYTES:
        raise reader.error(
            f"expected a sparse array of at most {MAX_DENSE_BYTES} bytes when dense, found {shape}, which takes {size}",
            offset,
        )
    try:
        if indptr is None:
            cells, places = shape, _row_places(shape, indices)
        else:
            places = _csr_places(shape, indices, indptr)
            cells = (shape[0] * shape[1],)
        _check_values(values, places, cells)
        # The system's zero pages cost nothing until they are written, unlike recycled memory that must be cleared.
        dense = np.zeros(shape, values.dtype)
    except ValueError as error:
        raise reader.error(str(error), offset) from None
    except MemoryError:
        raise reader.error(f"no memory for the {size} bytes of sparse shape {shape} when dense", offset) from None
    if places.size:
        dense.reshape(cells)[places] = values
    return dense


def _row_places(shape: Shape, indices: Array) -> Array:
    if not shape:
        raise ValueError("expected a row_sparse array of rank 1 or more, found rank 0")
    return _integers(indices, shape[0], "row indices")


def _csr_places(shape: Shape, indices: Array, indptr: Array) -> Array:
    """Each value's position in the flattened matrix."""
    if len(shape) != 2:
        raise ValueError(f"expected a csr array of rank 2, found shape {shape}")
    rows, width = shape
    columns = _integers(indices, width, "column indices")
    starts = _integers(indptr, len(columns) + 1, "indptr entries")
    if not starts.size and not columns.size:
        return columns
    counts = np.diff(starts)
    if len(starts) != rows + 1 or starts[0] != 0 or starts[-1] != len(columns) or (counts < 0).any():
        raise ValueError(f"expected an indptr of {rows + 1} entries that rise from 0 to {len(columns)}, found {starts}")
    places: Array = np.repeat(np.arange(rows) * width, counts)
    places += columns
    return places


def _integers(array: Array, limit: int, what: str) -> Array:
    if array.dtype.kind not in "iu" or array.ndim != 1:
        raise ValueError(f"expected {what} as a vector of integers, found {array.dtype} of shape {array.shape}")
    if array.size and not 0 <= int(array.min()) <= int(array.max()) < limit:
        raise ValueError(f"expected {what} from 0 to {limit - 1}, found {array.min()} to {array.max()}")
    return array.astype(np.int64, copy=False)


def _check_values(values: Array, places: Array, cells: Shape) -> None:
    expected = (len(places), *cells[1:])
    if values.shape != expected and (values.size or places.size):
        raise ValueError(f"expected sparse values of shape {expected}, found {values.shape}")
    if not (places[1:] > places[:-1]).all() and len(np.unique(places)) < len(places):
        raise ValueError("expected each sparse index once, found a repeated one")
