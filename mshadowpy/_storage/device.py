"""The names of the places where a tensor's memory can be."""

CPU = "cpu"
CPU_PINNED = "cpu_pinned"
CUDA = "cuda"


def gpu_ordinal(device: object) -> int:
    """Return the number of the GPU that "cuda" or "cuda:1" names. Raises ValueError for any other name."""
    kind, colon, number = device.partition(":") if isinstance(device, str) else ("", "", "")
    if kind != CUDA or (colon and not (number.isascii() and number.isdigit())):
        raise ValueError(f"unknown device {device!r}; expected {CPU!r}, {CPU_PINNED!r}, {CUDA!r} or one like 'cuda:1'")
    return int(number or 0)


def is_host(device: object) -> bool:
    """Say whether a name is that of memory which the CPU works on."""
    return isinstance(device, str) and device in (CPU, CPU_PINNED)


def check_device(device: object) -> None:
    """Raise unless `device` is None or has the form of a device's name. Nothing is started."""
    if device is not None and not is_host(device):
        gpu_ordinal(device)
