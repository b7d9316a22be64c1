"""Where a node is drawn."""

from functools import lru_cache

from opclock.readers.tensorflow.names import as_written, sender_of


def path_of(name: str, scope: str | None = None) -> tuple[str, ...]:
    """A node's path: in the given scope, or else in the one that its name spells."""
    name = as_written(name)
    stem = sender_of(name) if "/_" in name and scope is None else name
    spelled, _, label = stem.rpartition("/")
    if scope == "" or not label:
        return (name,)
    return (*_levels(spelled if scope is None else scope), label + name[len(stem) :])


@lru_cache(maxsize=4096)
def _levels(scope: str) -> tuple[str, ...]:
    return tuple(filter(None, scope.split("/")))
