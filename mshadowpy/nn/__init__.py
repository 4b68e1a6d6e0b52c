"""The operators of neural networks, with their gradients.

In: tensors, or anything that converts to one; images are (..., C, H, W). Out: tensors. Each operator is written with
views, element-wise functions and reductions, so it runs on the engine's threads and fuses with its neighbours.
"""

from mshadowpy.nn.activations import gelu, log_softmax, relu, sigmoid, softmax, softplus
from mshadowpy.nn.images import crop, upsample_nearest
from mshadowpy.nn.labels import one_hot, softmax_grad, take_grad
from mshadowpy.nn.patches import col2im, im2col, pack_col2patch, unpack_patch2col
from mshadowpy.nn.pooling import channel_pool, channel_unpool, pool, unpool

__all__ = [
    "channel_pool", "channel_unpool", "col2im", "crop", "gelu", "im2col", "log_softmax", "one_hot", "pack_col2patch",
    "pool", "relu", "sigmoid", "softmax", "softmax_grad", "softplus", "take_grad", "unpack_patch2col", "unpool",
    "upsample_nearest",
]  # fmt: skip
