"""Numbers as people read them."""

_TIME_UNITS = (("s", 10**9), ("ms", 10**6), ("µs", 10**3))
_SIZE_UNITS = (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10))


def format_time(nanoseconds: float) -> str:
    for unit, scale in _TIME_UNITS:
        if abs(nanoseconds) >= scale:
            return f"{nanoseconds / scale:,.2f} {unit}"
    return f"{nanoseconds:.0f} ns"


def format_size(size: float) -> str:
    for unit, scale in _SIZE_UNITS:
        if abs(size) >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size:.0f} B"
