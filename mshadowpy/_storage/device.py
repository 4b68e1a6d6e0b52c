"""Where a tensor's memory is."""

CPU = "cpu"


def check_device(device: object) -> None:
    """Raise unless `device` is None or names a device that this installation can use."""
    if device is not None and device != CPU:
        raise ValueError(f"unknown device {device!r}; the only device is {CPU!r}")
