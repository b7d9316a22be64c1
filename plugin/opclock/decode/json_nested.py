"""Streams lists that lie deep inside a JSON document."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from opclock.decode.json_document import KEY, JsonDocument
from opclock.decode.json_pieces import SEPARATORS
from opclock.decode.json_text import TextWindow

_MARGIN = 1 << 12
_NEXT_KEY = re.compile(r'(?=,\s*"[^"\n]{0,200}"\s*:)')


class NestedDocument(JsonDocument):
    def nested_batches(self, wanted: Mapping[str, type[Any]]) -> Iterator[tuple[str, list[Any]]]:
        """Read the file once. Yields (path, elements) for the lists at the ``wanted`` paths.

        A path is keys joined by dots, and passes through any list on its way. A wanted value that
        is no list comes as one element. Each object in a list on the way begins with an empty
        batch under that list's path.
        """
        with self._source.open() as file:
            window = self._open(TextWindow(file, self._source))
            if window.peek() != "{":
                raise self._source.error("it is not a JSON object")
            yield from self._object(window, "", wanted)
            window.skip(SEPARATORS)
            self._report("json_extra_text", bool(window.peek()))
            self._report("json_encoding", window.bad_bytes)

    def _object(
        self, window: TextWindow, prefix: str, wanted: Mapping[str, type[Any]]
    ) -> Iterator[tuple[str, list[Any]]]:
        window.at += 1
        while (following := self._next(window)) not in ("", "}"):
            window.look_ahead(_MARGIN)
            if key := KEY.match(window.text, window.at):
                window.at = key.end()
                yield from self._member(window, prefix + key[1], wanted)
            elif window.skip_to(_NEXT_KEY):
                self._report("json_damaged")
        window.at += len(following)

    def _member(
        self, window: TextWindow, path: str, wanted: Mapping[str, type[Any]]
    ) -> Iterator[tuple[str, list[Any]]]:
        if path in wanted and window.peek() == "[":
            window.at += 1
            yield from ((path, batch) for batch in self._elements(window, wanted[path]))
            window.at += window.peek() == "]"
        elif path in wanted:
            self._other_field(window, path, keep=True)
            if (value := self.field(path, wanted[path])) is not None:
                yield path, [value]
        elif window.peek() == "{":
            # Entered even if nothing in it is wanted, since it may be too large to hold.
            yield from self._object(window, f"{path}.", wanted)
        elif window.peek() == "[" and any(other.startswith(f"{path}.") for other in wanted):
            window.at += 1
            while self._next(window) == "{":
                yield path, []
                yield from self._object(window, f"{path}.", wanted)
            window.at += window.peek() == "]"
        else:
            self._other_field(window, path, keep=False)

    def _next(self, window: TextWindow) -> str:
        """The next character after any commas. Brackets are open, so the file must go on."""
        window.skip(SEPARATORS)
        self._source.cut_short |= not window.peek()
        return window.peek()
