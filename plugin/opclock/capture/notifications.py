"""What an accelerator reports, as Python values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from opclock.schemas import NOTIFICATIONS_MAGIC, message_class


@dataclass(frozen=True, slots=True)
class Notification:
    """An operator started or ended on one engine of a device."""

    call: str
    """The name of the host node that ran the device."""
    execution: int
    """Tells the executions of one call apart."""
    engine: str
    op: str
    """The name of a node in the call's inner graph."""
    phase: Literal["start", "end"]
    cycle: int
    kind: Literal["compute", "h2d", "d2h", "cpu"] = "compute"
    bytes: int | None = None


@dataclass(frozen=True, slots=True)
class SyncPoint:
    """One instant, read on the device's counter and on the host's ``time.time_ns()``."""

    cycle: int
    unix_ns: int


def encode(
    reports: Iterable[Notification | SyncPoint],
    step: int,
    *,
    clock_hz: float,
    device: str,
    counter_bits: int,
    emulated: bool,
) -> bytes | None:
    """Return a ``Notifications`` message, or None if nothing was reported."""
    if not 0 < clock_hz < math.inf:
        raise ValueError(f"clock_hz must be the device's cycles per second, not {clock_hz}")
    if not 1 <= counter_bits <= 64:
        raise ValueError(f"counter_bits must be from 1 to 64, not {counter_bits}")
    message = message_class("Notifications")(
        magic=NOTIFICATIONS_MAGIC,
        device=device,
        clock_hz=clock_hz,
        counter_bits=counter_bits,
        emulated=emulated,
    )
    for report in reports:
        _append(message, report, step)
        if not 0 <= int(report.cycle) < 1 << counter_bits:
            raise ValueError(f"the cycle of {report} does not fit {counter_bits} bits")
    return bytes(message.SerializeToString()) if message.notifications else None


def _append(message: Any, report: Notification | SyncPoint, step: int) -> None:
    if isinstance(report, SyncPoint):
        position = len(message.notifications)
        message.sync_points.add(cycle=report.cycle, unix_ns=report.unix_ns, position=position)
    elif isinstance(report, Notification):
        message.notifications.add(
            call=report.call,
            execution=report.execution,
            engine=report.engine,
            op=report.op,
            phase=report.phase.upper(),
            cycle=report.cycle,
            step=step,
            kind=report.kind.upper(),
            bytes=report.bytes,
        )
    else:
        raise TypeError(f"expected an opclock.Notification or SyncPoint, not {report!r}")
