"""Tells kernels, collectives and copies apart, by the names that GPU tracers give them."""

import re
from functools import lru_cache
from string import digits

from opclock.columns.arrays import NONE
from opclock.model.collectives import is_collective_kernel
from opclock.model.events import Flag, Kind

_COPY = re.compile(r"mem(cpy|set)|Copy(Host|Device)To|__amd_rocclr_(copy|fill)", re.IGNORECASE)
# A is a CUDA array, and M is what Intel's tracer calls ordinary host memory.
_DIRECTIONS = (
    (re.compile(r"[HM](2|to)[DA]|HostToDevice", re.IGNORECASE), Kind.H2D),
    (re.compile(r"[DA](2|to)[HM]|Device(Array)?ToHost", re.IGNORECASE), Kind.D2H),
    (re.compile(r"[DA](2|to)[DA]|P(2|to)P|Device(Array)?ToDevice|Peer", re.IGNORECASE), Kind.D2D),
)
_SIZE = re.compile(r"\b(?:size|num_bytes): ?(\d{1,18})\b|\b(\d{1,18}) bytes")


def kind_of(name: str) -> Kind:
    return _kind_of_unnumbered(name.rstrip(digits))


@lru_cache(maxsize=4096)
def _kind_of_unnumbered(name: str) -> Kind:
    if is_copy(name):
        return copy_kind(name)
    return Kind.COLLECTIVE if is_collective_kernel(name) else Kind.KERNEL


def is_copy(name: str) -> bool:
    return bool(_COPY.match(name))


def copy_kind(name: str) -> Kind:
    """The direction of a copy, from its name. The name must already be known to be a copy's."""
    head = name.partition("(")[0]
    return next((kind for pattern, kind in _DIRECTIONS if pattern.search(head)), Kind.OTHER_COPY)


def copied_bytes(details: str) -> int:
    found = _SIZE.search(details)
    return int(found[1] or found[2]) if found else NONE


def memory_flags(details: str) -> int:
    """Whether the host's side of a copy was pinned or pageable, if the text says."""
    text = details.lower()
    return Flag.PAGEABLE if "pageable" in text else Flag.PINNED if "pinned" in text else 0
