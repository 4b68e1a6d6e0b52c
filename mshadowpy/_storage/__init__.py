"""Raw memory and devices. In: a size in bytes. Out: an aligned buffer from the pool."""
