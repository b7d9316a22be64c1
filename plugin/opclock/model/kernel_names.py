"""Takes kernels' C++ names apart, and shortens them to what tells them apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from string import digits
from typing import NamedTuple

from pydemumble import demangle

_LONGEST_PARSED = 16_384
_LONGEST_LABEL = 88
_KEPT_BEFORE_TILE = 40
_MOST_DISTINCTIONS = 4

_NOISE = re.compile(r"\(anonymous namespace\)::|(?: \[clone \.kd\]|\.kd)$")
_BRACKET = re.compile(r"[<>()]")
_TOKEN = re.compile(r"\w+")
_UNQUALIFIED = re.compile(r"\b[A-Za-z_]\w*\b(?!::)")
_TENSILE = re.compile(r"(Cijk_A[a-z]+_B[a-z]+_[A-Z0-9]+)_\w*?(MT\d+x\d+x\d+)")
_TILE = re.compile(r"[A-Za-z]*\d+x\d+x\d+")
_EIGEN_OPERATION = re.compile(r"scalar_\w+_op|\w+Reducer|Tensor(?!Assign|Cwise)\w+Op")
_WRAPPER = re.compile(
    r"(device_)?[Kk]ernel\d?|kentry|(reduce|multi_tensor_apply)_kernel"
    r"|\w*elementwise_kernel\w*"
)
"""Functions that run whatever their template names."""
_PLUMBING = re.compile(
    r"gpu_\w*kernel\w*|[AB]?(Unary|Binary)Functor|ReduceOp|func_wrapper_t|\w*TensorListMetadata"
    r"|TensorIterator\w*|enable_\w+|operator|lambda"
    r"|B?Float\d+\w*|Half|half|float|double|bool|char|short|int|long|unsigned|const|true|false"
)


class KernelName(NamedTuple):
    namespace: str
    function: str
    functor: str
    """What a generic function such as ``elementwise_kernel`` was instantiated to run."""
    details: str
    """Its template arguments and parameters."""


def without_serial(name: str) -> str:
    """With 0 for the number that ends it. Compilers number what they generate, so what is known
    of one such name holds for many."""
    stem = name.rstrip(digits)
    return name if stem == name or name.startswith("_Z") else f"{stem}0"


def demangled(name: str) -> str:
    if name.startswith("_Z") and len(name) <= _LONGEST_PARSED:
        return str(demangle(name.removesuffix(".kd"))) or name
    return name


@lru_cache(maxsize=4096)
def parse_kernel_name(name: str) -> KernelName:
    """A name that is no C++ signature is all ``function``."""
    text = _NOISE.sub("", demangled(name)[:_LONGEST_PARSED])
    if "(" not in text and "<" not in text:
        return KernelName("", text, "", "")
    outline = _without_brackets(text)
    # The last word that opens a bracket is the function; before it stands the return type.
    found = re.search(r"(?:^| )([\w:]+)(\0+)$", outline)
    if not found:
        return KernelName("", text, "", "")
    namespace, _, function = found[1].rpartition("::")
    details, functor = text[found.start(2) :], ""
    if function == "EigenMetaKernel":
        functor = next(iter(_EIGEN_OPERATION.findall(details)), "")
    elif details.startswith("<") and _WRAPPER.fullmatch(function):
        words = _UNQUALIFIED.findall(details)
        functor = next((word for word in words if not _PLUMBING.fullmatch(word)), "")
    return KernelName(namespace, function, functor, details)


def _without_brackets(text: str) -> str:
    """Overwrite all that is in brackets with NUL. In parentheses, ``>`` may be a comparison."""
    pieces, done, parentheses, angles = [], 0, 0, 0
    for found in _BRACKET.finditer(text):
        was_outside, bracket = not (parentheses or angles), found[0]
        if bracket in "()":
            parentheses = max(parentheses + (1 if bracket == "(" else -1), 0)
        elif not parentheses:
            angles = max(angles + (1 if bracket == "<" else -1), 0)
        if was_outside and (parentheses or angles):
            pieces.append(text[done : found.start()])
            done = found.start()
        elif not was_outside and not (parentheses or angles):
            pieces.append("\0" * (found.end() - done))
            done = found.end()
    # A tracer may cut a long name short, which leaves its brackets open.
    return "".join(pieces) + ("\0" * (len(text) - done) if parentheses or angles else text[done:])


def short_names(names: Iterable[str]) -> dict[str, str]:
    """A short name for each, all different. Namesakes add the first words in which they differ."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in sorted(set(names)):
        alike[_label(parse_kernel_name(name))].append(name)
    short = {}
    for label, namesakes in alike.items():
        if len(namesakes) == 1:
            short[namesakes[0]] = label
            continue
        words = {name: _words(name) for name in namesakes}
        uses = Counter(word for own in words.values() for word in set(own))
        for name, path in _distinctions(words).items():
            if len(path) > 1:
                path = next(([word] for word in words[name] if word and uses[word] == 1), path)
            short[name] = f"{label} [{', '.join(path)}]"
    return short


def _label(name: KernelName) -> str:
    if tensile := _TENSILE.match(name.function):
        return f"{tensile[1]}…{tensile[2]}"
    label = name.function
    if name.functor:
        says_nothing = label.rstrip("0123456789").lower() in ("kernel", "device_kernel", "kentry")
        label = name.functor if says_nothing else f"{label}<{name.functor}>"
    elif label.lower() == "kernel" and name.namespace:
        label = f"{name.namespace.rpartition('::')[2]}::{label}"
    # The end of a path is what tells it apart, and each front shortens paths in its own way.
    if len(label) > _LONGEST_LABEL and "/" not in label and not name.functor:
        tile = _TILE.search(label, _KEPT_BEFORE_TILE)
        if tile and not _TILE.search(label, 0, _KEPT_BEFORE_TILE):
            return f"{label[:_KEPT_BEFORE_TILE].rpartition('_')[0]}…{tile[0]}"
        return f"{label[: _LONGEST_LABEL - 12]}…"
    return label


def _words(name: str) -> list[str]:
    parsed = parse_kernel_name(name)
    details = _TOKEN.findall(re.sub(r"\b\w+::", "", parsed.details))
    return [*parsed.function.split("_"), *details, parsed.namespace]


def _distinctions(words: dict[str, list[str]], depth: int = 0) -> dict[str, list[str]]:
    """For each name, the words that set it apart from the others; at worst a number."""
    if len(words) == 1:
        return {name: [] for name in words}
    places = zip(*words.values(), strict=False)
    shared = len(list(takewhile(lambda place: len(set(place)) == 1, places)))
    if depth == _MOST_DISTINCTIONS or all(len(own) == shared for own in words.values()):
        return {name: [f"#{number}"] for number, name in enumerate(words, 1)}
    branches: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for name, own in words.items():
        branches["".join(own[shared : shared + 1])][name] = own[shared + 1 :]
    return {
        name: [word or "-", *further]
        for word, branch in branches.items()
        for name, further in _distinctions(branch, depth + 1).items()
    }
