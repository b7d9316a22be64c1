"""Public names that only some runs or clicks would bring out, read from the source itself."""

import ast
import re
from pathlib import Path

import opclock

_PACKAGE = Path(opclock.__file__).parent
_FRONTEND = _PACKAGE.parents[1] / "frontend" / "src"
_REPORTERS = re.compile(r"(.*\.)?((diagnostics|notes)\.add|_?note|Diagnostic|Caveat|[Ff]inding)")
_TABLES_OF_CODES = ("_MESSAGES", "DOUBTS")
_URL_KEY = re.compile(r'\burl(Param|Choice|Signal)(?:<.*?>)?\(\s*"(\w+)",\s*(\[.*?\]|[^,)]+)', re.S)


def _texts(node):
    """The string that an expression gives, or both of a conditional one."""
    if isinstance(node, ast.IfExp):
        return _texts(node.body) + _texts(node.orelse)
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def _dotted_name(node):
    if isinstance(node, ast.Attribute):
        return f"{_dotted_name(node.value)}.{node.attr}"
    return getattr(node, "id", "")


def _codes(node):
    """Of diagnostics, findings and a benchmark's warnings."""
    if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") in _TABLES_OF_CODES:
        tables = [table for table in ast.walk(node) if isinstance(table, ast.Dict)]
        return [text for table in tables for key in table.keys for text in _texts(key)]
    if not (isinstance(node, ast.Call) and _REPORTERS.fullmatch(_dotted_name(node.func))):
        return []
    given = [*node.args[:1], *(word.value for word in node.keywords if word.arg == "code")]
    return [text for argument in given for text in _texts(argument)]


def python_names():
    nodes = [
        node for path in _PACKAGE.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    ]
    texts = {text for node in nodes for text in _texts(node)}
    codes = {code for node in nodes for code in _codes(node)}
    return {
        "environment": set(filter(re.compile(r"OPCLOCK_[A-Z_]+").fullmatch, texts)),
        "scalar tags": set(filter(re.compile(r"opclock/\w+").fullmatch, texts)),
        "codes": set(filter(re.compile(r"[a-z0-9_]+").fullmatch, codes)),
    }


def url_keys():
    """``by=type`` is a value that a link may hold, and ``by:node`` what its absence means."""
    sources = {path.name: path.read_text("utf-8") for path in _FRONTEND.glob("*.ts")}
    groupings = re.search(r"GROUPINGS = (\[.*?\])", sources["state.ts"], re.S)[1]
    words = {re.search(r'PREFIX = "(.*)"', sources["hash.ts"])[1]}
    translated = re.search(r'SHARED_SEARCH = "(.*)"', sources["hash.ts"])[1]
    words.update([translated, f"{translated}:"])
    words.update(f"tab={view}" for view in re.findall(r'\bid: "(\w+)"', sources["tabs.ts"]))
    for path in _FRONTEND.rglob("*.ts*"):
        for maker, key, default in _URL_KEY.findall(source := path.read_text("utf-8")):
            if maker == "Choice":
                if spread := re.search(r"(?:^|\.\.\.)(\w+)", default):
                    named = re.search(rf"const {spread[1]} = (\[.*?\])", source, re.S)
                    default += named[1] if named else ""
                choices = re.findall(r'"(\w*)"', default.replace("GROUPINGS", groupings))
                words.update(f"{key}={choice}" for choice in choices)
                default = choices[0] if choices else ""
            default = default.strip().strip('"')
            words.update([key, f"{key}:{default}"])
    return {"URL": words}
