"""Coordinates an ingest. The cache is its only record, which is why it can resume."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

from msgspec import Struct

from opclock.ingest.tasks import Outcome, Task, Work, decode_file, perform, prepare_run, resume_run
from opclock.ingest.workers import Workers
from opclock.io.source import ReadOptions
from opclock.model.diagnostics import Diagnostics
from opclock.model.errors import InputError
from opclock.schemas import MANIFEST_NAME
from opclock.store.cache import Cache
from opclock.store.discovery import find_runs
from opclock.store.loading import files_of_run, run_key


class IngestedRun(Struct):
    run: str
    files: int
    status: Literal["prepared", "cached", "failed"] = "failed"
    decoded: int = 0
    """The files that were not in the cache yet."""
    ranks: int | None = None
    events: int | None = None


class Ingestion:
    def __init__(self, logdir: str, options: ReadOptions) -> None:
        self.diagnostics = Diagnostics()
        self.doing = "Starting"
        self._cache = replace(Cache.of_user(), keeps_all=True)
        self._mark = os.urandom(16).hex()
        found = {
            run.name: files_of_run([file.path for file in run.files]) for run in find_runs(logdir)
        }
        if not found:
            raise InputError(logdir, "it is not a folder with a profile in it or below it")
        self._runs = [Task(*run, options, self._cache, self._mark) for run in found.items()]
        self._rows = {name: IngestedRun(name, len(files)) for name, files in found.items()}

    def run(self, workers: Workers) -> list[IngestedRun]:
        if not self._cache.leave_mark(self._mark):
            raise InputError(
                self._cache.folder,
                "the cache is turned off, full or cannot be written. "
                "Set OPCLOCK_CACHE to a folder that can, and OPCLOCK_CACHE_SIZE above 0.",
            )
        try:
            self._run_stages(workers)
        finally:
            self._cache.remove_mark(self._mark)
        for task in self._runs:
            row = self._rows[task.name]
            if row.status != "failed" and not self._cache.holds(run_key(task.files, task.options)):
                row.status = "failed"
                self.diagnostics.add(
                    "cache_too_small",
                    f"Runs were read but did not fit in {self._cache.folder}. "
                    "Raise OPCLOCK_CACHE_SIZE, or free some disk.",
                )
        return list(self._rows.values())

    def _run_stages(self, workers: Workers) -> None:
        to_link = []
        for task, outcome in self._stage("Checking runs", workers, resume_run, self._runs):
            if outcome.status == "cached":
                self._record(task, outcome)
            else:
                to_link.append(task)
        files = [file for run in to_link for file in _file_tasks(run)]
        for task, outcome in self._stage("Decoding files", workers, decode_file, files):
            self._rows[task.name].decoded += outcome.status == "done"
        for task, outcome in self._stage("Linking runs", workers, prepare_run, to_link):
            self._record(task, outcome)

    def _stage(
        self, title: str, workers: Workers, work: Work, tasks: list[Task]
    ) -> Iterator[tuple[Task, Outcome]]:
        self.doing = f"{title}: 0 of {len(tasks):,}"
        for done, (task, outcome) in enumerate(workers.run(partial(perform, work), tasks), 1):
            if outcome and outcome.status == "unshared":
                raise InputError(
                    self._cache.folder,
                    "a worker does not see this cache, or has another version of opclock. "
                    "Set OPCLOCK_CACHE to a folder that every machine has at the same path.",
                )
            self.doing = f"{title}: {done:,} of {len(tasks):,}"
            died = f"{task.name}: the workers that read it died. They may need more memory."
            yield task, outcome or Outcome("failed", problems=(died,))

    def _record(self, task: Task, outcome: Outcome) -> None:
        row = self._rows[task.name]
        row.ranks, row.events = outcome.ranks, outcome.events
        if outcome.events is not None:
            row.status = "cached" if outcome.status == "cached" else "prepared"
        for problem in outcome.problems:
            self.diagnostics.add("unreadable_file", problem)


def _file_tasks(run: Task) -> Iterator[Task]:
    first_capture: list[str] = []
    for path in run.files:
        yield run._replace(files=[*first_capture, path])
        if not first_capture and os.path.basename(path) == MANIFEST_NAME:
            first_capture = [path]
