"""What a search means in every view. ``frontend/src/search.ts`` does the same in the browser."""

import re

_WORD = re.compile(r'"([^"]+)"|[^\s…]+')


def search_words(search: str) -> list[str]:
    """The casefolded words. Text in double quotes is one word.

    An ellipsis separates words, so that a shortened name finds the whole one.
    """
    return [found[1] or found[0] for found in _WORD.finditer(search.casefold())]


def holds_words(words: list[str], *texts: str | None) -> bool:
    """Whether each word occurs in one of the texts."""
    text = "\n".join(filter(None, texts)).casefold()
    return all(word in text for word in words)
