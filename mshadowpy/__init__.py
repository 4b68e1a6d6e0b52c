"""Tensors with fused expressions."""
