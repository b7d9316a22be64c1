"""Rewrites one value of almost-JSON as JSON. This is the slow path of ``json_document``."""

import json
import re
from collections import Counter
from itertools import accumulate

from opclock.decode.numbers import grouping_mark, parse_number
from opclock.io.limits import NESTING

REPAIRS = {
    "json_commas": "has missing or extra commas. They were repaired, and nothing was lost",
    "json_brackets": "lacks brackets, which were added. If it was cut short, copy it again",
    "json_escapes": "has stray backslashes, quotes or control characters in its strings. They were "
    "kept as text, and nothing was lost",
    "json_numbers": "has numbers with a locale's commas in them. They were read as such",
    "json_values": "has values that JSON does not allow, such as NaN, or that nest over 100 levels "
    "deep. They were read as missing",
}
"""What is said of a file for each kind of repair, by diagnostic code."""

_DEEPEST = 100
"""Levels of one value that are kept. Decoders recurse, and would fail at about 1,000."""
_SPACE = re.compile(r"(?:\s|//[^\n]*\n)*")
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"', re.DOTALL)
_BRACKET_OR_STRING = re.compile(rf'{_STRING.pattern}|[][{{}}"]', re.DOTALL)
_ESCAPE = r'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})'
_VALID_STRING = re.compile(rf'"[^"\\\x00-\x1f]*(?:{_ESCAPE}[^"\\\x00-\x1f]*)*"')
_STRING_END = re.compile(r'"(?=\s*(?:[:}\]]|,\s*["{\[}\]]|,?\s*\Z))')
_AFTER_STRING = re.compile(r'\s*(?:[,:}\]]|\Z)|\s+["{]')
_SURROGATE = re.compile("[\ud800-\udfff]")
_WORD = re.compile(r"[\w.+#()-]+")
_VALID_WORD = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null")
_NOT_A_NUMBER = re.compile(r"[+-]?(?:nan|inf|infinity)", re.IGNORECASE)
_FIELD_END = r'(?=\s*(?:,\s*"|\}|,?\s*\Z))'
_WITH_COMMAS = re.compile(rf"-?[0-9]+(?:,[0-9]+)+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]*)?{_FIELD_END}")
_UNQUOTED = re.compile(rf'[^"{{}}\x00-\x1f]{{1,200}}?{_FIELD_END}')
_LONGEST_QUOTATION = 4000


class Broken(ValueError):
    """The text is beyond repair at ``position``."""

    def __init__(self, position: int) -> None:
        super().__init__(position)
        self.position = position


class TooDeep(Broken):
    """The value is past the limit on nesting."""


class Incomplete(ValueError):
    """The text ends inside the value."""


def depth_of(text: str) -> int:
    """How many brackets are open at most."""
    brackets = re.findall(r"[\[\]{}]", _STRING.sub("", text))
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0)


def is_too_deep(text: str) -> bool:
    """Whether code that recurses should keep out of this value."""
    return text.count("{") + text.count("[") > _DEEPEST and depth_of(text) > _DEEPEST


class JsonRepairer:
    """Repairs values of one text, and counts the repairs by their code in ``REPAIRS``."""

    def __init__(self, text: str, *, is_whole: bool = False) -> None:
        """With ``is_whole`` no more text will come, so what is open at its end is closed."""
        self.repairs: Counter[str] = Counter()
        self.dropped_tail = False
        self._text = text
        self._is_whole = is_whole

    def value(self, at: int, depth: int = 0) -> tuple[str, int]:
        """The value at this position as valid JSON, and where it ends."""
        first, at = self._next(at)
        if first == '"':
            return self._string(at)
        if first not in "{[":
            return self._word(at)
        if depth >= _DEEPEST:
            return "null", self._skip_deep(at, depth)
        return self._container(at, depth)

    def _skip_deep(self, start: int, start_depth: int) -> int:
        """Where this container ends, found without recursion."""
        depth, limit = start_depth, NESTING.value
        for token in _BRACKET_OR_STRING.finditer(self._text, start):
            if token[0] == '"':
                break
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth > limit:
                raise TooDeep(start)
            if depth == start_depth:
                self.repairs["json_values"] += 1
                return token.end()
        raise Incomplete

    def _next(self, at: int) -> tuple[str, int]:
        if space := _SPACE.match(self._text, at):
            at = space.end()
        if at == len(self._text):
            raise Incomplete
        return self._text[at], at

    def _container(self, at: int, depth: int) -> tuple[str, int]:
        opener = self._text[at]
        closer, foreign = ("}", "]{") if opener == "{" else ("]", "}")
        members: list[str] = []
        at = end_of_members = at + 1
        commas, first = 0, ""
        try:
            while True:
                first = ""
                first, at = self._next(at)
                if first == ",":
                    at, commas = at + 1, commas + 1
                    continue
                if first in foreign:
                    self.repairs["json_brackets"] += 1
                    at = end_of_members
                    break
                if commas != (bool(members) and first != closer):
                    self.repairs["json_commas"] += 1
                if first == closer:
                    at += 1
                    break
                member, at = self._field(at, depth) if opener == "{" else self.value(at, depth + 1)
                members.append(member)
                commas, end_of_members = 0, at
        except Incomplete:
            # A record cut in two is dropped whole, so that no number of it is half read.
            if not self._is_whole or (depth and not any(kept[-1] in "}]" for kept in members)):
                raise
            self.dropped_tail |= bool(first)
            self.repairs["json_brackets"] += 1
            at = len(self._text)
        return opener + ",".join(members) + closer, at

    def _field(self, at: int, depth: int) -> tuple[str, int]:
        if self._text[at] != '"':
            raise Broken(at)
        key, at = self._string(at)
        colon, at = self._next(at)
        if colon != ":":
            raise Broken(at)
        first, at = self._next(at + 1)
        if first in ",}":
            self.repairs["json_values"] += 1
            return f"{key}:null", at
        if number := _WITH_COMMAS.match(self._text, at):
            return f"{key}:{self._local_number(number[0])}", number.end()
        try:
            value, at = self.value(at, depth + 1)
        except Broken:
            # Kineto writes some values with no quotes, such as N/A.
            if not (unquoted := _UNQUOTED.match(self._text, at)):
                raise
            self.repairs["json_values"] += 1
            value, at = "null", unquoted.end()
        return f"{key}:{value}", at

    def _local_number(self, text: str) -> str:
        """As a writer prints it under the user's locale. ``1,234`` could be either, so is null."""
        is_ambiguous = grouping_mark(text) and text.count(",") == 1
        number = None if is_ambiguous else parse_number(text)
        self.repairs["json_values" if number is None else "json_numbers"] += 1
        return "null" if number is None else str(number)

    def _word(self, at: int) -> tuple[str, int]:
        found = _WORD.match(self._text, at)
        if not found:
            raise Broken(at)
        word, end = found[0], found.end()
        if end == len(self._text):
            raise Incomplete
        if _VALID_WORD.fullmatch(word):
            return word, end
        if not _NOT_A_NUMBER.fullmatch(word):
            raise Broken(at)
        self.repairs["json_values"] += 1
        return "null", end

    def _string(self, at: int) -> tuple[str, int]:
        text = self._text
        if text.find('"', at + 1) < 0:
            raise Incomplete
        found = _STRING.match(text, at)
        if found and _AFTER_STRING.match(text, found.end()):
            if _VALID_STRING.fullmatch(found[0]):
                return self._without_lone_surrogates(found[0]), found.end()
        else:
            found = self._end_of_unescaped(at)
        # Its writer escaped nothing, so the \t of C:\Users\tom is no tab either.
        self.repairs["json_escapes"] += 1
        return json.dumps(text[at + 1 : found.end() - 1].replace("\\\\", "\\")), found.end()

    def _end_of_unescaped(self, at: int) -> re.Match[str]:
        """A name may quote code, such as ``f("a", "b")``, so it ends outside its own brackets."""
        text = self._text
        if not (first := _STRING_END.search(text, at + 1)):
            raise Incomplete
        end: re.Match[str] | None = first
        while end and end.end() - at < _LONGEST_QUOTATION:
            content = text[at + 1 : end.start()]
            if '"ph"' in content or '"ts"' in content:
                return first
            if all(content.count(pair[0]) <= content.count(pair[1]) for pair in ("()", "[]", "{}")):
                return end
            end = _STRING_END.search(text, end.end())
        if end is None and not self._is_whole and len(text) - at < _LONGEST_QUOTATION:
            raise Incomplete
        return first

    def _without_lone_surrogates(self, string: str) -> str:
        if "\\u" not in string:
            return string
        content, count = _SURROGATE.subn("\ufffd", json.loads(string))
        self.repairs["json_escapes"] += count
        return json.dumps(content)
