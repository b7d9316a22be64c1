"""Where a node is drawn."""

from opclock.readers.tensorflow.names import as_written, sender_of


def path_of(name: str, scope: str | None = None) -> tuple[str, ...]:
    """A node's path: in the given scope, or else in the one that its name spells."""
    name = as_written(name)
    stem = sender_of(name) if "/_" in name and scope is None else name
    spelled, _, label = stem.rpartition("/")
    if scope == "" or not label:
        return (name,)
    scopes = filter(None, (spelled if scope is None else scope).split("/"))
    return (*scopes, label + name[len(stem) :])
