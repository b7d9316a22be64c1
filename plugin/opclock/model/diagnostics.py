"""Every repair, loss or guess is counted and explained."""

from collections.abc import Iterable, Iterator

from msgspec import Struct


class Diagnostic(Struct):
    code: str
    count: int
    message: str
    """What happened and what to do about it."""


class Diagnostics:
    """Adds up the diagnostics that share a code and a message."""

    def __init__(self, found: Iterable[Diagnostic] = ()) -> None:
        self._counts: dict[tuple[str, str], int] = {}
        self.extend(found)

    def add(self, code: str, message: str, count: int = 1) -> None:
        """A count of 0 adds nothing, so callers need not test for it."""
        if count:
            self._counts[code, message] = self._counts.get((code, message), 0) + int(count)

    def extend(self, found: Iterable[Diagnostic]) -> None:
        for diagnostic in found:
            self.add(diagnostic.code, diagnostic.message, diagnostic.count)

    def __iter__(self) -> Iterator[Diagnostic]:
        return (Diagnostic(code, count, text) for (code, text), count in self._counts.items())
