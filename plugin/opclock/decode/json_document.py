"""The one JSON decoder. It takes files as they come, and reports each repair and each loss.

``JsonDocument`` streams the long lists of a large file, and ``load_json`` loads a small one whole.
Both accept numbers written as strings. NaN is read as null, and a field of the wrong type as if it
were absent, so give fields defaults.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from opclock.decode.json_parallel import ParallelDecoder
from opclock.decode.json_pieces import SEPARATORS, decode_piece, decoder_of, next_piece
from opclock.decode.json_repair import (
    REPAIRS,
    Broken,
    Incomplete,
    JsonRepairer,
    TooDeep,
    depth_of,
    is_too_deep,
)
from opclock.decode.json_text import CHUNK_SIZE, TextWindow
from opclock.io.limits import NESTING
from opclock.io.source import Source
from opclock.model.diagnostics import Diagnostics

T = TypeVar("T")
R = TypeVar("R")

BARE = ""
"""The name of the list that is the whole document."""

_MESSAGES = REPAIRS | {
    "json_encoding": "has bytes that are not UTF-8. They were read as Windows-1252, so some names "
    "may look wrong; no time is affected",
    "json_types": "has fields of an unexpected type. They were read as missing",
    "json_damaged": "has entries that are damaged beyond repair. They are missing from the totals: "
    "copy or record it again",
    "json_extra_text": "has text before or after its JSON, which was ignored. If that is another "
    "profile, save it as a file of its own",
}
_OPENING = re.compile(r'^[ \t]*(?=\{\s*"|\[\s*[{\]])', re.MULTILINE)
_SPACE = re.compile(r"\s*")
_CLOSERS = re.compile(r"[\s,\x00}\]]*")
KEY = re.compile(r'"((?:[^"\\\n]|\\.)*)"\s*:\s*')
_NEXT_MEMBER = re.compile(r'(?=,\s*(?:\{\s*"|"[^"\n]{0,200}"\s*:))')
_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")
_LIST_GOES_ON = re.compile(r"[\s,]*[{\]]")
_NEXT_ELEMENT = re.compile(r'[^:\s]\s{0,200}(?=\{\s*")')
_FAULTY_FIELD = re.compile(r" - at `\$\.(.*)`$")
_TWO_KEYS = re.compile(r'\{\s*"([^"]*)"\s*:[^,{]*,\s*"([^"]*)"')
_MARGIN = 1 << 12
_MANY_ELEMENTS = 64
_LONGEST_DOUBT = 1 << 23
"""How far valid text that holds many elements is followed, to see whether it is one element."""
_LONGEST_CUT_TOKEN = 12


@lru_cache(maxsize=1)
def json_head(source: Source) -> str:
    """The file's first text from its opening bracket on, for sniffers. Empty if it has none."""
    start = source.head_text[:_MARGIN]
    found = _OPENING.search(start) if "{" in start or "[" in start else None
    return source.head_text[found.end() :] if found else ""


def load_json(source: Source, diagnostics: Diagnostics, as_type: type[T]) -> T:
    """Decode a small file whole. One that is cut short yields the records before the cut."""
    return JsonDocument(source, diagnostics).load(as_type)


class JsonDocument:
    def __init__(self, source: Source, diagnostics: Diagnostics) -> None:
        self._source = source
        self._diagnostics = diagnostics
        self._fields: dict[str, str | bytes] = {}
        self._parallel: ParallelDecoder[Any] | None = None
        self._first_words = ""
        self._in_doubt = False
        """Damage was just passed, so what looks like a top-level field may be an element's."""
        self._openings: set[tuple[str, ...]] = set()
        """The first two keys of the elements seen so far."""
        self._checks_every_depth = NESTING.value < NESTING.default
        """The fast decoder gives up by itself at about the default."""

    def batches(
        self, lists: Mapping[str, type[T]], fields: Collection[str] = ()
    ) -> Iterator[tuple[str, list[T]]]:
        """Read the file once. Yields the named top-level lists in batches, as (name, elements).

        ``lists`` gives each list's element type; name ``BARE`` to accept a file that is one list.
        The top-level ``fields`` are kept for ``field``, and all others are skipped.
        """
        with self._source.open() as file:
            window = self._open(TextWindow(file, self._source))
            is_bare, self._first_words = window.peek() == "[", _first_words(window)
            if BARE in lists and (is_bare or _is_first_of_many(window, lists)):
                window.at += is_bare
                self._report("json_brackets", not is_bare)
                yield from self._members(window, lists, fields, BARE)
            elif window.peek() == "{":
                window.at += 1
                yield from self._members(window, lists, fields, None)
            else:
                raise self._source.error("it is not a JSON object")
            self._report("json_encoding", window.bad_bytes)

    def parallel_batches(
        self, lists: Mapping[str, type[T]], fields: Collection[str], parallel: ParallelDecoder[R]
    ) -> Iterator[list[T] | R]:
        """Like ``batches``, but a batch that a worker has decoded comes as the worker's result."""
        self._parallel = parallel
        return (batch for _, batch in self.batches(lists, fields))

    def field(self, name: str, as_type: type[T]) -> T | None:
        """A top-level field that ``batches`` has passed. None if it is absent or unusable."""
        return self._decode(self._fields[name], as_type) if name in self._fields else None

    def load(self, as_type: type[T]) -> T:
        with self._source.open() as file:
            window = self._open(TextWindow(file, self._source))
            while window.read_more():
                pass
        self._report("json_encoding", window.bad_bytes)
        try:
            text = self._value(window, is_whole=True)
        except Incomplete:
            raise self._source.error("its JSON is cut short") from None
        except Broken as error:
            near = window.text[error.position : error.position + 30]
            raise self._source.error(f"its JSON is damaged at {near!r}") from None
        window.skip(_CLOSERS)
        self._report("json_extra_text", bool(window.peek()))
        try:
            return self._decode_or_raise(text, as_type)
        except msgspec.DecodeError as error:
            raise self._source.error(f"its JSON is not laid out as expected ({error})") from None

    def _open(self, window: TextWindow) -> TextWindow:
        window.skip(_SPACE)
        window.look_ahead(_MARGIN)
        if found := _OPENING.search(window.text[window.at : window.at + _MARGIN]):
            self._report("json_extra_text", found.end() > 0)
            window.at += found.end()
        return window

    def _members(
        self,
        window: TextWindow,
        lists: Mapping[str, type[T]],
        fields: Collection[str],
        bare: str | None,
    ) -> Iterator[tuple[str, list[T]]]:
        """Walk the top level, from just inside its opening bracket."""
        streamed, in_list, closed, has_strays = bare, bare is not None, False, False
        while True:
            if in_list and streamed is not None:
                for batch in self._elements(window, lists[streamed], self._parallel):
                    yield streamed, batch
                closed, has_strays = bare is not None and window.peek() == "]", False
                if window.peek() not in ("]", ""):
                    self._report("json_brackets")
                    self._in_doubt = True
                window.at += window.peek() == "]"
            between = window.skip(_CLOSERS)
            closed |= "}" in between
            window.look_ahead(_MARGIN)
            # Damage can make a list seem to end early. If its elements go on, so does the list.
            keys = _TWO_KEYS.match(window.text, window.at)
            goes_on = "," in between or bool(keys and keys.groups() in self._openings)
            in_list = streamed is not None and window.peek() == "{" and goes_on
            if in_list:
                self._report("json_damaged" if has_strays else "json_brackets")
            elif key := KEY.match(window.text, window.at):
                window.at, closed, has_strays = key.end(), False, True
                if key[1] in lists and window.peek() == "[":
                    window.at += 1
                    streamed, in_list = key[1], True
                elif self._in_doubt and self._elements_within(
                    window.text, window.at, window.at + _MARGIN
                ):
                    self._give_up(window, _NEXT_MEMBER)
                else:
                    self._other_field(window, key[1], key[1] in fields)
            elif not window.peek():
                self._report("json_commas", closed and "," in between)
                self._report("json_brackets", not closed and not self._source.cut_short)
                return
            else:
                is_next_document = closed and _first_words(window) == self._first_words
                if is_next_document or not window.skip_to(_NEXT_MEMBER):
                    self._report("json_extra_text" if closed else "json_damaged")
                    return
                self._report("json_damaged")
                closed, has_strays = False, True

    def _other_field(self, window: TextWindow, name: str, keep: bool) -> None:
        if _LIST_OF_OBJECTS.match(window.text, window.at):
            window.at += 1
            kept = [raw for batch in self._elements(window, msgspec.Raw) if keep for raw in batch]
            text: str | bytes = msgspec.json.encode(kept)
            window.at += window.peek() == "]"
        else:
            try:
                text = self._value(window)
            except Incomplete:
                self._cut(window)
                return
            except Broken:
                self._give_up(window, _NEXT_MEMBER)
                return
        if keep:
            self._fields[name] = text

    def _elements(
        self, window: TextWindow, as_type: type[T], parallel: ParallelDecoder[Any] | None = None
    ) -> Iterator[list[T]]:
        """Decode a list, from just inside its opening bracket up to its closing one."""
        window.skip(SEPARATORS)
        while window.peek() not in ("", "]"):
            piece = next_piece(window)
            ready = parallel.result_for(piece, window) if parallel and piece else None
            if batch := ready or decode_piece(piece, as_type):
                if self._checks_every_depth:
                    self._check_depth(piece)
                self._note_element(window.text, window.at)
                window.at, self._in_doubt = window.at + len(piece), False
                self._pass_comma(window)
                yield batch
                continue
            texts, has_ended = self._salvage(window)
            decoded = (self._element(text, as_type) for text in texts)
            if batch := [element for element in decoded if element is not None]:
                yield batch
            if has_ended:
                return

    def _salvage(self, window: TextWindow) -> tuple[list[str], bool]:
        """Take elements one by one until the window moves. Also says whether the list ended."""
        texts: list[str] = []
        text = window.text
        while window.text is text:
            if window.peek() in ("", "]", "}") or KEY.match(text, window.at):
                return texts, True
            try:
                texts.append(self._value(window, is_element=True))
                self._note_element(texts[-1], 0)
                self._pass_comma(window)
            except Incomplete:
                self._cut(window)
            except Broken:
                self._give_up(window, _NEXT_ELEMENT)
        return texts, False

    def _pass_comma(self, window: TextWindow) -> None:
        commas = window.skip(SEPARATORS).count(",")
        if window.peek():
            self._report("json_commas", commas != (window.peek() not in "]}"))

    def _value(
        self, window: TextWindow, *, is_whole: bool = False, is_element: bool = False
    ) -> str:
        """Take the next value, as valid JSON."""
        while True:
            valid = self._valid_value(window)
            text, at = window.text, window.at
            repairer = JsonRepairer(text, is_whole=is_whole)
            try:
                value, end = valid or repairer.value(at)
            except Incomplete:
                value, end = "", len(text)
            except TooDeep:
                NESTING.check(self._source.path, NESTING.value + 1)
                raise
            # An inner list that has lost its closing bracket swallows the elements after it.
            is_sound = _LIST_GOES_ON.match(text, end) or (valid and not is_element)
            swallowed = 0 if is_sound else self._elements_within(text, at, end)
            if (
                len(text) - end < CHUNK_SIZE
                and SEPARATORS.fullmatch(text, end)
                and swallowed < _MANY_ELEMENTS
                and window.read_more()
            ):
                continue
            if swallowed:
                raise Broken(at)
            if not value:
                raise Incomplete
            if self._checks_every_depth:
                self._check_depth(value)
            for code, count in repairer.repairs.items():
                self._report(code, count)
            self._source.cut_short |= repairer.dropped_tail
            window.at = end
            return value

    def _valid_value(self, window: TextWindow) -> tuple[str, int] | None:
        """The next value and its end, if it needs no repair.

        Text is read for as long as it is valid, so that a repair never mistakes the window's end
        for damage.
        """
        while True:
            text, at = window.text, window.at
            try:
                end, is_valid = _FIND_END(text, at)[1], True
            except json.JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated string")
                end, is_valid = len(text) if is_open else error.pos, False
            except RecursionError:
                return None
            is_runaway = end - at > _LONGEST_DOUBT and self._elements_within(text, at, end)
            if len(text) - end > _LONGEST_CUT_TOKEN or is_runaway or not window.read_more():
                break
        # A number at the very end may lack digits.
        is_valid &= end < len(text) or text.endswith(("}", "]"))
        return (text[at:end], end) if is_valid and _is_decodable(text[at:end]) else None

    def _check_depth(self, text: str) -> None:
        NESTING.check(self._source.path, depth_of(text))

    def _note_element(self, text: str, start: int) -> None:
        if keys := _TWO_KEYS.match(text, start):
            self._openings.add(keys.groups())

    def _elements_within(self, text: str, start: int, end: int) -> int:
        """How many objects inside this value begin as the elements before it did."""
        inner = _TWO_KEYS.finditer(text, start + 1, end) if self._openings else ()
        return sum(keys.groups() in self._openings for keys in inner)

    def _give_up(self, window: TextWindow, resume_at: re.Pattern[str]) -> None:
        self._report("json_damaged")
        self._in_doubt = True
        window.skip_to(resume_at)

    def _cut(self, window: TextWindow) -> None:
        self._source.cut_short = True
        window.at = len(window.text)

    def _element(self, text: str, as_type: type[T]) -> T | None:
        return None if text == "null" else self._decode(text, as_type)

    def _decode(self, text: str | bytes, as_type: type[T]) -> T | None:
        try:
            return self._decode_or_raise(text, as_type)
        except msgspec.DecodeError:
            self._report("json_damaged")
            return None

    def _decode_or_raise(self, text: str | bytes, as_type: type[T]) -> T:
        """Decode, leaving out the fields that do not fit their type."""
        while True:
            try:
                decoded: T = decoder_of(as_type).decode(text)  # type: ignore[arg-type]
                return decoded
            except msgspec.ValidationError as error:
                path = _FAULTY_FIELD.search(str(error))
                if not path:
                    raise
                text = _without(text, path[1])
                self._report("json_types", "got `null`" not in str(error))

    def _report(self, code: str, count: int = 1) -> None:
        if count:
            self._diagnostics.add(code, f"{self._source.path} {_MESSAGES[code]}.", count)


_FIND_END = json.JSONDecoder(parse_float=len, parse_int=len).raw_decode


def _is_decodable(value: str) -> bool:
    """The standard library passes NaN, lone surrogates and depths that msgspec may refuse."""
    try:
        decoder_of(msgspec.Raw).decode(value)
    except (RecursionError, msgspec.DecodeError):
        return False
    return not is_too_deep(value)


def _first_words(window: TextWindow) -> str:
    """What stands before the next colon: the opening brackets and the first key."""
    return window.text[window.at : window.at + _MARGIN].partition(":")[0]


def _is_first_of_many(window: TextWindow, lists: Collection[str]) -> bool:
    """Whether the opening object is an element of a list that lacks its opening bracket."""
    try:
        first, end = JsonRepairer(window.text[window.at : window.at + _MARGIN]).value(0)
    except (Broken, Incomplete):
        return False
    follows = window.text[window.at + end : window.at + end + _MARGIN].lstrip(", \t\r\n")
    return follows.startswith("{") and not any(f'"{name}":[' in first for name in lists if name)


def _without(text: str | bytes, path: str) -> bytes:
    """An object without the field at this path, as msgspec's errors spell it."""
    members = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    name = max(
        (key for key in members if path == key or path.startswith((f"{key}.", f"{key}["))),
        key=len,
        default=None,
    )
    if name is None:
        raise msgspec.ValidationError(f"unusable field {path}")
    inner = path[len(name) :]
    if inner.startswith("."):
        members[name] = msgspec.Raw(_without(bytes(members[name]), inner[1:]))
    elif inner:
        raise msgspec.ValidationError(f"unusable entry {path}")
    else:
        del members[name]
    return msgspec.json.encode(members)
