"""Splits one line of an XPlane into its events, a piece at a time.

Protobuf cannot parse a message of 2 GB, and holds a smaller one twice while it does. A piece that
starts between two fields parses only if it also ends between two, so the parser proves each cut.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from google.protobuf.message import DecodeError

from opclock.decode import wire
from opclock.schemas import message_class

PIECE_SIZE = 1 << 19
_LIKE_AN_EVENT = re.compile(rb"\x22[\x80-\xff]{0,2}[\x01-\x7f]\x08")
_WALKED = 1024


class Line:
    def __init__(self, data: wire.Buffer) -> None:
        self.is_damaged = self.has_events = False
        self._pieces: list[wire.Buffer] = []
        # The name that is shown comes after the events, so all is gone through once first.
        head = message_class("XLine")()
        while len(data):
            if (found := _next_piece(data)) is None:
                self.is_damaged = True
                break
            piece, parsed = found
            data = data[len(piece) :]
            if parsed.events:
                self.has_events = True
                self._pieces.append(piece)
                parsed.ClearField("events")
            head.MergeFrom(parsed)
        self.id: int = head.id
        self.name: str = (head.display_name or head.name).decode(errors="replace")
        self.timestamp_ns: int = head.timestamp_ns

    def batches(self) -> Iterator[list[bytes]]:
        """The events, still encoded."""
        return (_parse(piece).events[:] for piece in self._pieces)


def _next_piece(data: wire.Buffer) -> tuple[wire.Buffer, Any] | None:
    """The quick guess at a cut first, and then a walk from field to field."""
    for cut in (_likely_cut, partial(wire.whole_length, enough=PIECE_SIZE)):
        with suppress(DecodeError):
            if len(piece := data[: cut(data)]):
                return piece, _parse(piece)
    return None


def _parse(piece: wire.Buffer) -> Any:
    return message_class("XLine").FromString(bytes(piece))


def _likely_cut(data: wire.Buffer) -> int:
    """An event's stats look like events too, but a walk that begins among them soon leaves."""
    if len(data) <= 2 * PIECE_SIZE:
        return len(data)
    for found in _LIKE_AN_EVENT.finditer(data, PIECE_SIZE, 2 * PIECE_SIZE):
        if _WALKED <= (length := wire.whole_length(data[found.start() :], _WALKED)) < PIECE_SIZE:
            return found.start() + length
    return 2 * PIECE_SIZE
