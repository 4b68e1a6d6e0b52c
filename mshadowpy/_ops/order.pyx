"""The constants of a reduction's order, which order.pxd describes."""
