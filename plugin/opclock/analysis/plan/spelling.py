"""Finds the patterns that name nothing in the graph, and what was probably meant."""

from collections.abc import Collection
from difflib import get_close_matches

_SIMILARITY = 0.8


def respelled(pattern: str, names: Collection[str]) -> str | None:
    """The name that differs from the pattern only in case or underscores."""
    wanted = _folded(pattern)
    return min((name for name in names if _folded(name) == wanted), default=None)


def suggestion(pattern: str, names: Collection[str]) -> str:
    """A question to follow a message, or nothing if no name is close."""
    by_folded = {_folded(name): name for name in sorted(names, reverse=True)}
    close = get_close_matches(_folded(pattern), by_folded, 1, _SIMILARITY)
    return f" Did you mean {by_folded[close[0]]}?" if close else ""


def _folded(name: str) -> str:
    return name.casefold().replace("_", "")
