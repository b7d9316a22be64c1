"""Finds the step stats in a text, which may be a log that prints them once for every step."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_OPENING = r"(step_stats|dev_stats|(?:partition|function)_graphs) *:? *[{<]"
FIELD = re.compile(rf"^[ \t]*{_OPENING}", re.MULTILINE)
_NEXT_FIELD = re.compile(rf"[\s,;]*{_OPENING}")
_BRACKET = re.compile(r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^\n]*?(?<!\\)'|#.*|([{<])|([}>])""")
_DEVICE = re.compile(r"\s*device\s*:\s*(\S+)")
_ENTRY = re.compile(r"\b(?:node_name|all_start_micros)\s*:")


class Printed(NamedTuple):
    """The top-level fields of one message."""

    is_bare: bool
    """Whether the message is a ``StepStats`` rather than a ``RunMetadata``."""
    fields: list[slice]


def find_messages(text: str) -> list[Printed]:
    """Split the text into its printed messages.

    A message ends where the next one repeats its step stats, or one of its devices.
    """
    messages: list[Printed] = []
    seen: set[str] = set()
    for opening, end in _fields(text):
        is_bare = opening[1] == "dev_stats"
        device = _DEVICE.match(text, opening.end()) if is_bare else None
        once = device[1] if device else opening[1] if opening[1] == "step_stats" else None
        if not messages or once in seen or is_bare != messages[-1].is_bare:
            messages.append(Printed(is_bare, []))
            seen.clear()
        if once:
            seen.add(once)
        messages[-1].fields.append(slice(opening.start(1), end))
    return messages


def stray_entry(text: str, messages: list[Printed]) -> int | None:
    """The position of the first entry outside every message, or None.

    An entry lies there if damage closed a message early.
    """
    fields = [field for message in messages for field in message.fields]
    starts, ends = (
        [0, *(field.stop for field in fields)],
        [*(field.start for field in fields), len(text)],
    )
    found = (_ENTRY.search(text, start, end) for start, end in zip(starts, ends, strict=True))
    return next((entry.start() for entry in found if entry), None)


def _fields(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """The opening of each top-level field, and its end."""
    end = 0
    while opening := _NEXT_FIELD.match(text, end) or FIELD.search(text, end):
        depth, end = 1, len(text)
        for token in _BRACKET.finditer(text, opening.end()):
            depth += (0, 1, -1)[token.lastindex or 0]
            if not depth:
                end = token.end()
                break
        yield opening, end
