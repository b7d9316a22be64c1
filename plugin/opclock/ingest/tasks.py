"""What ``opclock ingest`` has its workers do. They leave their work in the cache, and return
only a few numbers."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from opclock.io.source import ReadOptions
from opclock.model.errors import InputError
from opclock.query.prepare import prepare
from opclock.store.cache import Cache
from opclock.store.loading import collector_paused, is_cached, load_files


class Task(NamedTuple):
    name: str
    """The name of the task's run."""
    files: list[str]
    options: ReadOptions
    cache: Cache
    mark: str
    """A marker left in the cache, to prove that a worker shares that cache."""


class Outcome(NamedTuple):
    status: Literal["done", "cached", "absent", "failed", "unshared"]
    events: int | None = None
    ranks: int | None = None
    problems: tuple[str, ...] = ()


Work = Callable[[Task], Outcome]


def perform(work: Work, task: Task) -> Outcome:
    """Run one task and return any error as its outcome, so that the other tasks go on."""
    if not task.cache.sees_mark(task.mark):
        return Outcome("unshared")
    try:
        return work(task)
    except InputError as error:
        return Outcome("failed", problems=(str(error),))
    except Exception as error:
        return Outcome("failed", problems=(f"{task.files[-1]}: opclock failed with {error!r}",))


def resume_run(task: Task) -> Outcome:
    """Finish a run that is already linked."""
    if not is_cached(task.files, task.options, task.cache):
        return Outcome("absent")
    return prepare_run(task)._replace(status="cached")


def decode_file(task: Task) -> Outcome:
    """Decode the last of the task's files.

    A file before it, if there is one, is the capture whose graphs it may repeat.
    """
    from opclock.store.decoding import decode_files

    with collector_paused():
        *_, decoded = decode_files(task.files, task.options, task.cache)
    return Outcome("failed" if decoded.error else "cached" if decoded.was_cached else "done")


def prepare_run(task: Task) -> Outcome:
    trace = load_files(task.files, task.options, cache=task.cache)
    prepare(trace)
    lost = tuple(note.message for note in trace.diagnostics if note.code == "unreadable_file")
    return Outcome("done", len(trace.events), len(trace.ranks), lost)
