"""Bounds on what one file may ask of the machine. All are far above real traces."""

from typing import NamedTuple

from opclock.io.environment import size_setting
from opclock.model.errors import InputError

ALWAYS_EXPANDED = 256_000_000
ALWAYS_EXPANDED_TABLE = 8_000_000
_MOST_EXPANDED = 100_000_000_000
_MOST_COMPRESSION = 250
"""Real traces shrink up to about 50 times."""


class Limit(NamedTuple):
    title: str
    variable: str
    default: int
    unit: str

    @property
    def value(self) -> int:
        given = size_setting(self.variable)
        return self.default if given is None else given

    def check(self, path: str, amount: int) -> None:
        if amount > (value := self.value):
            raise InputError(
                path,
                f"it is past the limit on {self.title} ({value:,} {self.unit}). "
                f"If the file is sound, raise {self.variable}.",
            )


VALUE_SIZE = Limit("the size of one value", "OPCLOCK_MAX_VALUE_SIZE", 128_000_000, "bytes")
LINE_SIZE = Limit("the size of one line", "OPCLOCK_MAX_LINE_SIZE", 16_000_000, "bytes")
NESTING = Limit("nesting", "OPCLOCK_MAX_NESTING", 1000, "levels")


def expanded_size(compressed_bytes: int, always: int = ALWAYS_EXPANDED) -> Limit:
    """It grows with the compressed bytes read so far, so a small file is refused early."""
    allowed = min(max(always, _MOST_COMPRESSION * compressed_bytes), _MOST_EXPANDED)
    return Limit("expanded size", "OPCLOCK_MAX_EXPANDED_SIZE", allowed, "bytes")
