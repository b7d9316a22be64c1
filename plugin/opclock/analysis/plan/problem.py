"""The placement problem in numbers alone, and what a placement costs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

ON_HOST = -1
Placement = Sequence[int]
"""For each node, ``ON_HOST`` or the number of its call. No call reads from a later one."""
Direction = Literal["h2d", "d2h"]


class Transfer(NamedTuple):
    """One tensor, and what copying it costs in one step."""

    source: int
    targets: tuple[int, ...]
    h2d_ns: int
    d2h_ns: int
    bytes: int = 0


class Copy(NamedTuple):
    call: int
    direction: Direction
    time_ns: int


class Cost(NamedTuple):
    """Sums over one step."""

    host_ns: int
    device_ns: int
    transfer_ns: int
    calls_ns: int


@dataclass
class Problem:
    """The costs and constraints of placing each node on the host or on the device.

    Each node comes after those that it waits for. Times are per step.
    """

    host_ns: list[int]
    device_ns: list[int]
    transfers: list[Transfer]
    waits_for: list[list[int]]
    """The sources of a node's tensors, and of its control edges."""
    fixed: dict[int, bool] = field(default_factory=dict)
    """The nodes that have no choice: True for the device."""
    ties: list[list[int]] = field(default_factory=list)
    """Nodes that share a side, such as a variable and its users. None is fixed to both."""
    call_ns: int = 0
    repeats: dict[int, float] = field(default_factory=dict)
    """How often a node runs in a step, where that is not once. 0: not known."""
    resident: bool = False
    """Tensors stay on the device between calls, as on a GPU. If not, they pass through the host."""

    def __len__(self) -> int:
        return len(self.host_ns)

    def copies(self, transfer: Transfer, placement: Placement) -> list[Copy]:
        home = placement[transfer.source]
        away = {placement[target] for target in transfer.targets} - {home}
        if not away:
            return []
        readers = sorted(away - {ON_HOST})
        if self.resident:
            readers = readers[:1] if home == ON_HOST else []
        copies = [Copy(call, "h2d", transfer.h2d_ns) for call in readers]
        if home != ON_HOST and (ON_HOST in away or not self.resident):
            copies.append(Copy(home, "d2h", transfer.d2h_ns))
        return copies

    def copy_time(self, transfers: Iterable[Transfer], placement: Placement) -> int:
        return sum(
            copy.time_ns for transfer in transfers for copy in self.copies(transfer, placement)
        )

    def call_time(self, members: Iterable[int]) -> int:
        return round(self.call_ns * (max(self.repeats.get(node, 1) for node in members) or 1))

    def cost(self, placement: Placement) -> Cost:
        return Cost(
            sum(ns for ns, call in zip(self.host_ns, placement, strict=True) if call == ON_HOST),
            sum(ns for ns, call in zip(self.device_ns, placement, strict=True) if call != ON_HOST),
            self.copy_time(self.transfers, placement),
            sum(map(self.call_time, calls_of(placement))),
        )


def calls_of(placement: Placement) -> list[list[int]]:
    """The nodes of each call."""
    calls: list[list[int]] = [[] for _ in range(max(placement, default=ON_HOST) + 1)]
    for node, call in enumerate(placement):
        if call != ON_HOST:
            calls[call].append(node)
    return calls


def numbered(ranks: Sequence[int]) -> list[int]:
    """A placement whose calls are numbered without gaps, in the order of these ranks."""
    numbers = {rank: number for number, rank in enumerate(sorted(set(ranks) - {ON_HOST}))}
    return [numbers.get(rank, ON_HOST) for rank in ranks]


def components(count: int, groups: Iterable[Sequence[int]]) -> list[int]:
    """Find connected components: for each item, the least item that the groups join it to."""
    leader = list(range(count))

    def find(item: int) -> int:
        while leader[item] != item:
            leader[item] = leader[leader[item]]
            item = leader[item]
        return item

    for group in groups:
        for item in group[1:]:
            first, second = sorted((find(group[0]), find(item)))
            leader[second] = first
    return [find(item) for item in range(count)]
