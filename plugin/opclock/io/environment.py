"""Sizes that the environment sets."""

import os
import re

from opclock.model.errors import InputError

_SIZE = re.compile(r"(\d+\.?\d*) *(?:([KMGT])(I)?)?B?")


def size_setting(name: str) -> int | None:
    """The number in an environment variable, written as 500, 20GB or 2GiB. None if it is unset."""
    if not (text := os.environ.get(name)):
        return None
    if not (found := _SIZE.fullmatch(text.strip().upper())):
        raise InputError(name, f"{text!r} is not a size. Write it as 20GB, 500MB or a number.")
    number, prefix, binary = found.groups()
    return int(float(number) * (1024 if binary else 1000) ** " KMGT".index(prefix or " "))
