"""How the workers of a Dask cluster weigh tensors, send them and spill them."""

from typing import Any

import numpy as np
from dask.sizeof import sizeof
from distributed.protocol import dask_deserialize, dask_serialize

from mshadowpy._tensor.convert import adopt
from mshadowpy._tensor.tensor import Tensor


def _weigh(tensor: Tensor) -> int:
    """A worker weighs each result in its task's own thread, so this is where a pending one is evaluated."""
    return int(sizeof(tensor.numpy()))


def _serialize(tensor: Tensor) -> Any:
    if not tensor.ndim:
        raise NotImplementedError  # then pickle is used, which keeps a scalar a scalar
    array = tensor.numpy()
    header, frames = dask_serialize.dispatch(np.ndarray)(array)
    return header | {"writeable": [tensor.flags.writeable]}, frames


def _deserialize(header: dict[str, Any], frames: list[Any]) -> Tensor:
    """The frames are the receiver's own, so unlike an unpickled buffer they can stay in pending expressions."""
    return adopt(dask_deserialize.dispatch(np.ndarray)(header, frames))


sizeof.register(Tensor, _weigh)
dask_serialize.register(Tensor, _serialize)
dask_deserialize.register(Tensor, _deserialize)
