"""File formats, one to a file. In: streams and ndarrays. Out: bytes, or filled ndarrays."""
