"""The Tensor type, and the only place that starts evaluation. In: what a program writes. Out: tensors and ndarrays.

Every module but `tensor` and `container` works on views, so that none of them depends on the class.
"""
