"""Cuts a long JSON list into pieces of whole elements, which are decoded in one call each."""

import re
from functools import cache
from typing import Any, TypeVar

import msgspec

from opclock.decode.json_text import TextWindow

T = TypeVar("T")

SEPARATORS = re.compile(r"[\s,\x00]*")
_FIRST_KEY = re.compile(r'\{\s*"[^"]*"')


def next_piece(window: TextWindow) -> str:
    """The text from the window's position to a likely end of an element. It may be empty."""
    window.look_ahead(window.chunk_size // 2)
    return window.text[window.at : _last_boundary(window.text, window.at)]


def decode_piece(piece: str, as_type: type[T]) -> list[T]:
    """The piece's elements, or none if it is damaged or was cut in the wrong place.

    A piece that starts between two elements parses only if it also ends between two.
    """
    try:
        elements: list[T] = decoder_of(list[as_type]).decode(f"[{piece}]")  # type: ignore[valid-type]
    except (msgspec.DecodeError, RecursionError):
        return []
    return elements


@cache
def decoder_of(as_type: type) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(as_type, strict=False)


def _last_boundary(text: str, start: int) -> int:
    """The last comma before an object that opens as the first does; ``start`` if there is none."""
    opening = _FIRST_KEY.match(text, start)
    found = len(text)
    while opening and (found := text.rfind(opening[0], start + 1, found)) > 0:
        before = text[max(start, found - 64) : found]
        if (kept := before.rstrip()).endswith(","):
            return found - len(before) + len(kept) - 1
    return start
