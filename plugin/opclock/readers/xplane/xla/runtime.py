"""What the rest of the host's events are, where XLA runs: waits, transfers and bookkeeping."""

import re

import numpy as np

from opclock.columns.arrays import NONE, Ints, look_up, match
from opclock.model.events import Kind
from opclock.model.operators import Lane, Operator
from opclock.readers.common.labels import Label
from opclock.readers.xplane.spans import Spans
from opclock.readers.xplane.xla.executions import Executions
from opclock.readers.xplane.xla.launches import JAX_CALL

_INTERNAL = re.compile(
    r"(Scheduled )?\w+::|PJRT_|Wait for \w+ holds|(H2D|D2H|PCIe/Memcpy) Dispatch"
    r"|(Xla)?(Del|L)inearize$|MapDmaBuffer|ReadSyncFlag|CompleteCallbacks|Release semaphore"
    r"|(Batched)?DevicePut|shard_args|batched_device_put|ArrayImpl\.|.*:XLA GPU module"
)
_RUNTIME_THREAD = re.compile(r"py_xla_execute|(tf_)?pjrt|tf_XLA|tf_xla|tfrt-|switchto-")
_WAITS = re.compile(
    r"(\S*::)?(Block(Host)?Until(Ready|Done)\w*|Await)|np\.asarray\(jax\.Array\)"
    r"|\$\S+ (block_until_ready|try_to_block)"
)
_WAITS_FOR_ROOM = re.compile(r"Acquire semaphore|ComputeSemaphoreAcquire")
_COMPILES = re.compile(
    r"backend_compile\w*|lower_(sharding_computation|parallel_callable)|trace_to_jaxpr\w*"
)
_TRANSFERS = (
    ("tpu::System::TransferToDevice", Kind.H2D, "Transfer to device"),
    ("tpu::System::TransferFromDevice", Kind.D2H, "Transfer from device"),
)


def label_runtime(executions: Executions, launches: Ints) -> None:
    _hide_internals(executions, launches)
    _label_waits(executions, launches)
    _label_compilation(executions)
    for event, kind, name in _TRANSFERS:
        _add_transfers(executions, event, kind, name)


def _hide_internals(executions: Executions, launches: Ints) -> None:
    """Mark the runtime's internal spans as bookkeeping.

    Left as containers, they would pass for the user's own annotations.
    """
    host, plane = executions.host, executions.host.plane
    # TensorFlow's own bookkeeping encloses its function calls, which stay.
    is_internal = plane.named(
        lambda name: (
            JAX_CALL.fullmatch(name)
            or (
                _INTERNAL.match(name) and not name.startswith(("Executor", "KernelAnd", "Iterator"))
            )
        )
    )
    is_internal[launches] = True
    rows = np.flatnonzero(host.columns["kind"] == Kind.CONTAINER)
    in_pool = np.array([bool(_RUNTIME_THREAD.match(line)) for line in plane.lines], np.bool_)
    hidden = in_pool[plane.line[rows]] | (Spans(plane, is_internal).outermost(rows) != NONE)
    host.set("kind", rows[hidden], Kind.BOOKKEEPING)


def _label_waits(executions: Executions, launches: Ints) -> None:
    host, plane = executions.host, executions.host.plane
    waits = np.flatnonzero(plane.named(_WAITS.fullmatch))
    host.set("kind", waits, Kind.WAIT)
    # Waiting for a future leaves two instants, and the wait is the gap between them.
    began = executions.launches.producer[waits]
    paired = np.isin(began, waits) & (plane.line[began] == plane.line[waits])
    host.set("duration", began[paired], plane.end[waits[paired]] - plane.start[began[paired]])
    host.drop(waits[paired])

    # A launch blocks while the device's queue is full, though a helper thread does the waiting.
    full = np.flatnonzero(plane.named(_WAITS_FOR_ROOM.fullmatch))
    full = full[np.argsort(-plane.duration[full], kind="stable")]
    longest = look_up(full, match(executions.launches.above(full)[0], launches))
    launches, longest = launches[longest != NONE], longest[longest != NONE]
    inside = plane.end[longest] <= plane.end[launches]
    host.set("kind", longest[inside], Kind.WAIT)
    host.set("lane", longest[inside], host.columns["lane"][launches[inside]])


def _label_compilation(executions: Executions) -> None:
    host, plane = executions.host, executions.host.plane
    compiles = plane.named(_COMPILES.fullmatch)
    rows = np.flatnonzero(compiles)
    rows = rows[Spans(plane, compiles).outermost(rows) == rows]

    def label_of(event_type: int) -> Label:
        name = plane.types[event_type].name
        operator = Operator(name, "XlaCompile", scope="", phase="other", in_graph=False)
        return Label(Kind.OPERATOR, name, operator)

    host.relabel(rows, label_of, plane.type[rows])
    executions.recording.diagnostics.add(
        "compiled_while_profiling",
        "Functions were traced or compiled during the profile, which is counted under the type "
        "XlaCompile. Profile after a warm-up, and keep the shapes of the inputs fixed.",
        len(rows),
    )


def _add_transfers(executions: Executions, event: str, kind: Kind, name: str) -> None:
    """Add the transfers to or from a TPU, in one direction.

    Each is requested, issued and done, often on three threads.
    """
    host, recording, plane = executions.host, executions.recording, executions.host.plane
    producer = executions.launches.producer
    issues, dones = (
        np.flatnonzero(plane.named(f"{event}=>{stage}".__eq__) & (producer != NONE))
        for stage in ("IssueEvent", "IssueEvent=>Done")
    )
    if not len(dones):
        return
    request = producer[dones]
    issue = look_up(issues, match(producer[issues], request))
    start = plane.start[np.where(issue == NONE, request, issue)]
    launch = look_up(host.columns["correlation"], executions.launches.above(request)[0])
    operator = Operator(name, event.rpartition("::")[2], scope="", phase="other", in_graph=False)
    recording.extend(
        start,
        duration=plane.start[dones] - start,
        lane=recording.lanes[Lane("TPU transfers", nests=False)],
        kind=kind,
        name=recording.strings[name],
        op=np.where(launch == NONE, recording.operators[operator], NONE),
        value=plane.number("size")[request],
        correlation=launch,
    )
