"""Node names, with and without what TensorFlow adds when it inlines a function."""

import re
from itertools import pairwise

_BRANCH = r"/(?:body|cond|then|else|branch\d+)/_"
_CALL = r"(?:^|(?<=/))(?:Stateful)?PartitionedCall(?:_\d+)?/"
_BRANCH_NUMBER = re.compile(rf"({_BRANCH})\d+/")
_INTO_BRANCH = re.compile(rf"{_BRANCH}\d+/")
_UP_TO_LAST_WRAPPER = re.compile(rf".*(?:{_BRANCH}\d+/|{_CALL})", re.S)
_LOOP_AROUND_CALL = re.compile(rf"^(?:(?:while|cond)(?:_\d+)?/)+(?={_CALL})|{_CALL}")
_ADDED_SUFFIX = re.compile(r"(?:/_\d+)+$")


def unnumbered(name: str) -> str:
    """``while/body/_1/x`` is ``while/body/_/x``: the number differs from one run to the next."""
    return _BRANCH_NUMBER.sub(r"\1/", name) if "/_" in name else name


def unwrapped(name: str) -> str:
    """The name that a node has inside its own function."""
    return _UP_TO_LAST_WRAPPER.sub("", name, 1) if _may_be_wrapped(name) else name


def as_written(name: str) -> str:
    """The name with all of the user's scopes, each once, and none of the runtime's."""
    if not _may_be_wrapped(name):
        return name
    parts = _INTO_BRANCH.split(name)
    joined = parts[0]
    for outer, inner in pairwise(parts):
        # A body that was traced inside a function repeats the name of its loop.
        joined += "/" + inner.removeprefix(unwrapped(outer) + "/")
    return _LOOP_AROUND_CALL.sub("", joined) or name


def sender_of(name: str) -> str:
    """A receive is named after the node that made the tensor: ``x/_1`` comes from ``x``."""
    return _ADDED_SUFFIX.sub("", name) if "/_" in name else name


def _may_be_wrapped(name: str) -> bool:
    return "/_" in name or "PartitionedCall" in name
