"""Runs of modules, each tied to the host call that launched it."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from opclock.columns.arrays import (
    NONE,
    Ints,
    look_up,
    match,
    max_by,
    min_by,
    number_groups,
    run_starts,
)
from opclock.model.arguments import Arguments
from opclock.model.events import Flag, Kind
from opclock.model.operators import HOST, Lane, Operator
from opclock.model.recording import Interner, Recording
from opclock.readers.common.labels import Label
from opclock.readers.xplane.host import HostEvents
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.tf_context import (
    ASYNC_START,
    EAGER,
    NODE_AND_TYPE,
    is_function,
    operator_in,
    programs_of,
)
from opclock.readers.xplane.xla.launches import JAX_CALL, Launches, function_of
from opclock.readers.xplane.xla.modules import Module, Modules, plain_name

LAUNCH_TYPE = "XlaLaunch"
_FIRST_ID = 1 << 48
"""Above every correlation id of a GPU's tracer."""


@dataclass
class Runs:
    """Parallel columns, with a row for each run of a module on one device."""

    module: Ints
    start: Ints
    end: Ints
    anchor: Ints
    """A host event that is known to be part of this run, or NONE."""

    @classmethod
    def around(cls, run: Ints, module: Ints, start: Ints, end: Ints, anchor: Ints) -> "Runs":
        """Build the runs that span some pieces of work, given each piece's run number."""
        count = int(run.max()) + 1
        return cls(
            max_by(run, module, count),
            min_by(run, start, count),
            max_by(run, end, count, np.iinfo(np.int64).min),
            max_by(run, anchor, count),
        )


class Executions:
    def __init__(self, host: HostEvents, modules: Modules, recording: Recording) -> None:
        self.host, self.recording = host, recording
        self.launches = Launches(host.plane)
        self.modules: list[Module] = []
        self._find, self._numbers = modules.find, Interner[Module]()
        self._next_id = _FIRST_ID
        self._joined: list[tuple[Ints, ...]] = [(np.zeros(0, np.int64),) * 4]

    def module_number(self, name: str, program_id: int | None) -> int:
        """The module's index in ``modules``, to which it is added if it is new."""
        number = self._numbers[module := self._find(name, program_id)]
        if number == len(self.modules):
            self.modules.append(module)
        return number

    def modules_named(self, name: Ints, program_id: Ints) -> Ints:
        """Apply ``module_number`` to columns of name strings and program ids."""
        texts = list(self.recording.strings)
        group, first = number_groups(name, program_id)
        distinct = zip(name[first].tolist(), program_id[first].tolist(), strict=True)
        numbers = [
            self.module_number(texts[text], None if n == NONE else n) for text, n in distinct
        ]
        return np.array(numbers, np.int64)[group]

    def runs_by_repetition(self, module: Ints, item: Ints, start: Ints) -> Ints:
        """Number the runs where there are no ids.

        A new run begins each time that a module's first item comes again.
        """
        order = np.lexsort((start, module))
        opens = run_starts(module[order])
        repeats = item[order] == item[order][opens][np.cumsum(opens) - 1]
        self.recording.diagnostics.add(
            "module_runs_inferred",
            f"{self.recording.path}: the host did not record some runs of XLA modules, so they "
            "were told apart by their first instruction. Times are right, but counts of calls may "
            "not be. Record with host tracing on, and start while the device is idle.",
            int(repeats.sum()),
        )
        run = np.empty(len(order), np.int64)
        run[order] = np.cumsum(repeats)
        return run

    def add(self, runs: Runs, device: str, lane: str = "XLA modules") -> Ints:
        """Add the runs. Returns the correlation id that each run's work must carry."""
        by_id, entry = self.launches.above(runs.anchor)
        launch = self._in_order(runs, by_id)
        launch = np.where(launch == NONE, entry, launch)
        ids = self._next_id + np.arange(len(launch))
        self._next_id += len(launch)
        texts = self.recording.strings
        self.recording.extend(
            runs.start,
            duration=runs.end - runs.start,
            lane=self.recording.lanes[Lane(lane, device, nests=False)],
            kind=Kind.EXECUTION,
            name=np.array([texts[module.program] for module in self.modules], np.int32)[
                runs.module
            ],
            correlation=ids,
        )
        # That a run ended before its call returned is chance, unless the call is of a kind to wait.
        waits = runs.end <= look_up(self.host.plane.end, launch)
        if device == HOST:
            waits &= runs.anchor != NONE
        else:
            waits &= device.startswith("TPU") & ~np.append(self.launches.is_jax, True)[launch]
        self._joined.append(
            tuple(column[launch != NONE] for column in (launch, ids, runs.module, waits))
        )
        return ids

    def label_launches(self) -> Ints:
        """Make an offloading operator of every launch, once all runs are added. Returns them."""
        plane, host = self.host.plane, self.host
        launch, ids, module, waits = map(np.concatenate, zip(*self._joined, strict=True))
        rows = np.union1d(self.launches.known, launch)
        if not len(rows):
            return rows
        first = match(launch, rows)
        name, op_type = plane.text("name")[rows], plane.text("kernel_type")[rows]
        program = programs_of(plane, self.recording, rows)
        texts = list(self.recording.strings)

        def label_of(
            event_type: int, name: int, op_type: int, program: int, module: int, waits: int
        ) -> Label:
            ran = self.modules[module].program if module != NONE else ""
            event = plane.types[event_type].name
            node = f"{texts[name]}:{texts[op_type]}" if event == ASYNC_START else event
            operator = _launching_operator(node, texts[program], ran)
            kind = Kind.WAIT if waits else Kind.LAUNCH
            label = Label(kind, operator.name, operator, Flag.OFFLOAD, detail=ran)
            return label._replace(arguments=Arguments(program_id=ran))

        keys = (name, op_type, program, look_up(module, first), look_up(waits, first, 0))
        host.relabel(rows, label_of, plane.type[rows], *keys)
        host.set("correlation", rows, look_up(ids, first))
        further = np.setdiff1d(np.arange(len(launch)), first)
        self._add_handles(plane, launch[further], ids[further])
        return rows

    def _add_handles(self, plane: Plane, launch: Ints, ids: Ints) -> None:
        """Add an instant inside a launch for each of its further runs.

        An event has only one correlation id, so these instants carry the others.
        """
        self.recording.extend(
            plane.start[launch],
            lane=self.host.columns["lane"][launch],
            kind=Kind.RUNTIME,
            name=self.recording.strings["Launch on a further device"],
            correlation=ids,
        )

    def _in_order(self, runs: Runs, by_id: Ints) -> Ints:
        """Pair runs with calls by order, where no id leads back to a call.

        A device runs a function's calls in their order.
        """
        launch, launched_at = by_id.copy(), self.host.plane.start
        waiting = defaultdict(list)
        unknown = np.flatnonzero(by_id == NONE)
        for run in unknown[np.argsort(runs.start[unknown], kind="stable")].tolist():
            waiting[self.modules[runs.module[run]].name].append(run)
        for name, own in waiting.items():
            calls = self.launches.of_function(name)
            calls = calls[~np.isin(calls, by_id)].tolist()
            taken = 0
            # Any runs too many were launched before the profile began.
            for run in own[max(len(own) - len(calls), 0) :]:
                if launched_at[calls[taken]] <= runs.start[run]:
                    launch[run] = calls[taken]
                    taken += 1
            self.recording.diagnostics.add(
                "launches_uneven",
                f"{self.recording.path}: calls of {name} and its runs differ in number, so they "
                "were paired in order, which is a guess. Times are right, but work may count "
                "under a neighbouring step. Block on the results before profiling starts and ends.",
                max(len(own), len(calls)) - taken if calls else 0,
            )
        return launch


def _launching_operator(event: str, program: str, module: str) -> Operator:
    node = NODE_AND_TYPE.fullmatch(event)
    if JAX_CALL.fullmatch(event):
        name = function_of(event)
    elif node and not is_function(node[1]):
        return operator_in(program, node[1], node[2])
    else:
        name = plain_name(node[1]) if node else module or LAUNCH_TYPE
    return Operator(name, LAUNCH_TYPE, EAGER, scope="", phase="other", in_graph=False)
