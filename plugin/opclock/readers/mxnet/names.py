"""What the names in MXNet's profiles mean, in its trace and in its tables alike."""

import re
from collections.abc import Container

from opclock.model.events import Kind
from opclock.model.operators import HOST, Operator, Phase
from opclock.readers.mxnet.aliases import forward_of

_ENGINE = ("deletevariable", "waitforvar", "setvalueop")
_COPY = re.compile(r"(?:Sync)?Copy([CG])PU2([CG])PU", re.IGNORECASE)
_DIRECTIONS = {"CG": Kind.H2D, "GC": Kind.D2H, "GG": Kind.D2D}
_DEVICE = re.compile(r"([cg]pu)(?:[ _](pinned|shared))?/(\d*)", re.IGNORECASE)


def is_bookkeeping(name: str) -> bool:
    return name.lower() in _ENGINE


def copy_kind(name: str) -> Kind | None:
    """The direction of a copy to or from a GPU. None for anything else."""
    found = _COPY.match(name)
    return _DIRECTIONS.get((found[1] + found[2]).upper()) if found else None


def device_named(name: str) -> str:
    """``gpu/0`` is ``GPU:0``, and ``cpu pinned/`` is ``CPU (pinned)``. Empty for no device."""
    found = _DEVICE.fullmatch(name.strip())
    if not found:
        return ""
    kind, pool, number = found.groups("")
    device = HOST if kind.upper() == HOST else f"GPU:{number}"
    return f"{device} ({pool.lower()})" if pool else device


def operator_named(name: str, ran: Container[str], device: str = "") -> Operator:
    """The operator for a name in a profile.

    A backward operator shares the scope of its forward one, which may be spelled ``_X``.
    """
    forward = forward_of(name)
    if forward:
        spellings = (forward, f"_{forward}", f"_contrib_{forward}")
        forward = next((spelling for spelling in spellings if spelling in ran), forward)
    return Operator(
        name, name, device=device, scope=forward or name, phase=_phase(name), in_graph=False
    )


def _phase(name: str) -> Phase:
    if "_backward" in name.lower():
        return "backward"
    if "_update" in name.lower():
        return "optimizer"
    return "other" if is_bookkeeping(name) or _COPY.match(name) else "forward"
