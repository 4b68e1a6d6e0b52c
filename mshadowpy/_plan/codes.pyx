"""The numbers in a pass's key, which codes.pxd describes."""
