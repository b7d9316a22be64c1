"""Numbers as people and locales write them: ``1,234.5``, ``1.234,5`` or ``1 234,5``."""

import re
from decimal import Decimal

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,.])\d{3}(?:\1\d{3})*")
_GROUPING_SPACE = re.compile(r"(?<=\d)[\s'’_](?=\d{3}(?!\d))")  # noqa: RUF001
_PLAIN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?", re.ASCII)


def grouping_mark(text: str) -> str:
    """The comma or point of a text that can be a whole number in groups of three, or else ""."""
    grouped = _GROUPED.fullmatch(text)
    return grouped[1] if grouped else ""


def parse_number(text: str, *, decimal_mark: str | None = ".") -> Decimal | None:
    """The exact value, or None if the text is no number.

    ``decimal_mark`` settles only ``1,234`` and ``1.234``. With None the number is known to be
    whole, so both are thousands. Otherwise ``1.234`` has decimals, and ``1,234`` has if it is ",".
    """
    if decimal_mark is None and (mark := grouping_mark(text)):
        text = text.replace(mark, "")
    text = _GROUPING_SPACE.sub("", text.strip().lstrip("'=").strip('"').replace("−", "-"))
    if "," in text and "." in text:
        text = text.replace("," if text.rindex(",") < text.rindex(".") else ".", "")
    elif (mark := grouping_mark(text)) and (text.count(mark) > 1 or mark == "," != decimal_mark):
        text = text.replace(mark, "")
    text = text.replace(",", ".")
    return Decimal(text) if _PLAIN.fullmatch(text) else None
