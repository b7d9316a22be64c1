"""A plan in words: the advice, what it rests on, and what to be wary of."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from opclock.analysis.plan.measured import OtherRun
from opclock.analysis.plan.planner import Planned
from opclock.analysis.plan.rates import ASSUMED_SPEEDUP, Source
from opclock.analysis.plan.report import Move, Prediction, Range, is_operator
from opclock.analysis.plan.settings import Settings
from opclock.analysis.plan.support import belongs_on_host
from opclock.model.operators import HOST
from opclock.model.trace import Trace
from opclock.model.units import format_rate, format_size, format_time
from opclock.readers.tensorflow.op_types import plain_type

_MOST_NAMED = 6
_TRUSTED_ERROR = 0.15
_MOSTLY = 0.5
_LARGE = 0.2
_LEAST_UNEXPLAINED_BYTES = 2**20


class Basis(Struct):
    """One of the model's inputs."""

    setting: str
    """The setting that overrides it, if any."""
    name: str
    value: str
    source: Source
    how: str


def format_range(times: Range) -> str:
    low, high = format_time(times.low), format_time(times.high)
    return low if low == high else f"{low} to {high}"


def advice(moves: list[Move], current: Prediction, proposed: Prediction, pinned: bool) -> str:
    counts: Counter[str] = Counter()
    for move in moves:
        counts[move.to] += move.nodes
    before, after = current.latency_ns.high, proposed.latency_ns
    if not counts and after.high == before:
        return "Keep the current placement: no move is predicted to shorten the step."
    parts = [f"{_plural(count, 'operator')} to the {side}" for side, count in counts.items()]
    action = f"move {' and '.join(parts)}" if parts else "regroup the offload calls"
    sentence = f"{action}: the step is predicted to be {_change_range(after, before)}."
    return f"With your pins, {sentence}" if pinned else sentence[0].upper() + sentence[1:]


def _change_range(after: Range, before: int) -> str:
    """Describe the predicted change as a range of percentages, the smaller change first."""
    best, worst = _share(after.low, before), _share(after.high, before)
    if after.high <= before:
        return f"{' to '.join(dict.fromkeys((worst, best)))} shorter"
    if after.low >= before:
        return f"{' to '.join(dict.fromkeys((best, worst)))} longer"
    return f"between {best} shorter and {worst} longer"


def _share(after: int, before: int) -> str:
    share = abs(after - before) / max(before, 1)
    if after < before and share >= 0.995:
        return "over 99%"
    return f"{share:,.{int(share < 0.1)}%}"


def basis(plan: Planned, settings: Settings) -> list[Basis]:
    timed = [times for node, times in plan.times.items() if plan.measured.time_ns[node]]
    guessed = sum(times.assumed for times in timed)
    low, high = settings.speedup or ASSUMED_SPEEDUP
    rows = [
        Basis(
            "speedup",
            "Device speed-up",
            f"{low:g}×" if low == high else f"{low:g}× to {high:g}×",
            "assumed",
            f"for {guessed:,} of {_plural(len(timed), 'timed operator')}, whose time on the other "
            "side no second run shows",
        )
    ]
    for title, link in zip(("to device", "to host"), plan.links.values(), strict=True):
        rate, latency = link.bytes_per_second, link.latency_ns
        rows.append(Basis("bandwidth", f"Bandwidth {title}", format_rate(rate.value), *rate[1:]))
        rows.append(Basis("latency", f"Latency {title}", format_time(latency.value), *latency[1:]))
    call = plan.call_ns
    rows.append(Basis("call_cost", "Cost per call", format_time(call.value), *call[1:]))
    if settings.supported:
        rows.append(
            Basis("supported", "Supported", "those listed", "given", "and those seen on it")
        )
    else:
        how = "all but input, output, Python, strings, branches and data-dependent sizes"
        rows.append(Basis("supported", "Supported", "most types", "assumed", how))
    if unknown := sum(flow.assumed for flow in plan.flow.flows):
        value = f"{unknown:,} of {len(plan.flow.flows):,}"
        rows.append(Basis("", "Unknown tensor sizes", value, "assumed", "as their neighbours'"))
    on_host = [node for node in plan.times if not plan.measured.on_device[node]]
    shared = sum(plan.times[node].here_ns for node in on_host)
    if shared and (side_by_side := sum(plan.measured.time_ns[n] for n in on_host) / shared) > 1.05:
        how = "operators that ran side by side share the time that they took"
        rows.append(Basis("", "Host parallelism", f"{side_by_side:.2f}×", "measured", how))
    if plan.outside_ns:
        how = "the part of the step in which no planned node ran; no placement changes it"
        rows.append(Basis("", "Outside the graph", format_time(plan.outside_ns), "measured", how))
    return rows


def input_cautions(trace: Trace, plan: Planned, other: OtherRun | None) -> list[str]:
    """Warn where the user's inputs did less than they seem to, or ask for an unlikely move."""
    nodes, on_device = trace.graph.nodes, plan.measured.on_device
    notes = list(plan.constraints.unmatched)
    if other:
        timed = [node for node in plan.times if plan.measured.time_ns[node]]
        sides = [(nodes[node].node.name, on_device[node]) for node in timed]
        if not any((name, not side) in other.times for name, side in sides):
            cause = (
                "every node that it shares with this run ran on the same side"
                if any(side in other.times for side in sides)
                else "none of its nodes has the name of one in this run"
            )
            notes.append(
                f"The second run gives no operator's time: {cause}. Choose a run of the same "
                "model, with operators on the other side."
            )
    arriving = (nodes[node] for node in plan.moved() if not on_device[node])
    if unlikely := [node.key for node in arriving if belongs_on_host(node)]:
        notes.append(
            f"Moved to the device only because you pinned or listed it: {_named(unlikely)}. "
            "Devices seldom run the input pipeline, Python, strings or results of varying size, "
            "and a wait for input is no shorter there, so the predicted gain may not exist."
        )
    return notes


def copy_cautions(plan: Planned, current: Prediction) -> list[str]:
    """Warn of copies that the run made other than tensors crossing between the placed nodes."""
    notes = []
    own_ns, own_bytes = plan.own_copies(plan.current)
    if (share := own_ns / max(current.latency_ns.high, 1)) > _LARGE:
        size = f" ({format_size(own_bytes)} a step)" if own_bytes else ""
        notes.append(
            f"{share:.0%} of the step is copies between host and device that the compiled program "
            f"makes itself{size}. They stay as long as its operators stay on the device, and the "
            "chart draws them as part of the program."
        )
    if plan.copied_bytes > 2 * current.transfer_bytes + _LEAST_UNEXPLAINED_BYTES:
        notes.append(
            f"The run copied {format_size(plan.copied_bytes)} a step, of which the graph explains "
            f"{format_size(current.transfer_bytes)}. The plan leaves out the rest: see Transfers."
        )
    return notes


def cautions(trace: Trace, plan: Planned, error: float | None, gain_ns: int) -> list[str]:
    graph, nodes, problem = trace.graph, trace.graph.nodes, plan.cautious
    arriving = [node for node in plan.moved() if not plan.measured.on_device[node]]
    devices = sorted({lane.device for lane in trace.lanes} - {HOST})
    notes = []
    if error is not None and abs(error) > _TRUSTED_ERROR:
        notes.append(
            f"The model misses the measured step by {abs(error):.0%}, so take the direction of its "
            "advice and not its figures."
        )
    elif error and plan.step_ns and 0 < gain_ns < abs(error) * plan.step_ns:
        notes.append("The predicted gain is smaller than the model's own error on this run.")
    if plan.step_ns and plan.outside_ns > _MOSTLY * plan.step_ns:
        notes.append(
            f"{plan.outside_ns / plan.step_ns:.0%} of the step is outside the graph, and no "
            "placement shortens that."
        )
    if not any(plan.measured.on_device):
        notes.append("This run used no device: the plan is for one that is assumed or given.")
    if len(devices) > 1 and len(trace.ranks) == 1:
        notes.append(f"The plan treats {_named(devices)} as one device.")
    if refused := plan.constraints.refused:
        notes.append(
            f"Pinned, but unable to move: {_named(nodes[node].key for node in refused)}. An "
            "unsupported operator stays on the host with its loop and its variables, and a call "
            "that cannot be opened stays on the device."
        )
    if unseen := [node for node in arriving if node in plan.constraints.assumed]:
        unseen.sort(key=lambda node: -plan.times[node].here_ns)
        notes.append(
            "The plan moves types that were never seen on the device: "
            f"{_named(plain_type(nodes[node].node.type) for node in unseen)}. If it lacks one, "
            "mark that as unsupported."
        )
    if fused := [node for node in arriving if nodes[node].node.fused and is_operator(graph, node)]:
        notes.append(
            f"The host ran {_plural(len(fused), 'moved operator')} fused with others. The node "
            "lists name only the fused node: add its parts if your partitioner sees them."
        )
    copied = (
        flow
        for flow, transfer in zip(plan.flow.flows, problem.transfers, strict=True)
        if problem.copies(transfer, plan.current) or problem.copies(transfer, plan.proposed)
    )
    if sized := [nodes[plan.flow.pieces[flow.source][-1]].key for flow in copied if flow.assumed]:
        notes.append(f"Copied, but of assumed size: the output of {_named(sized)}.")
    whole = sum(problem.cost(plan.current))
    for piece, members in enumerate(plan.flow.pieces):
        is_stuck = len(members) > 1 and problem.fixed.get(piece) is False
        if is_stuck and problem.host_ns[piece] > _LARGE * whole:
            slowest = max(members, key=lambda node: plan.times[node].here_ns)
            notes.append(
                f"The loop around {nodes[slowest].key} takes {format_time(problem.host_ns[piece])} "
                "and stays on the host: loops move whole, and part of it cannot. To plan its body, "
                "record that without the loop."
            )
    sealed = [node for node in plan.times if node in plan.measured.calls]
    if sealed:
        notes.append(
            f"Kept whole on the device, for want of a timed inner graph: "
            f"{_named(nodes[node].key for node in sealed)}."
        )
    return notes


def _named(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MOST_NAMED
    return ", ".join(distinct[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
