"""All that a user's program can depend on, as named sets of words.

After adding to it on purpose, pin it: ``python -m compatibility.surface`` in tests/.
"""

import inspect
import json
import runpy
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import fields
from enum import EnumMeta
from pathlib import Path
from types import SimpleNamespace
from typing import Literal, get_args, get_origin, get_type_hints
from unittest.mock import patch

import msgspec
import pyarrow.parquet
import typer
from typer.testing import CliRunner

import opclock
from compare.sketches import write_pair
from compatibility.source_names import python_names, url_keys
from opclock import bench
from opclock.bench.options import Options
from opclock.capture.writer import Step
from opclock.cli.app import build_app
from opclock.model.benchmark import Benchmark, Caveat, Cooldown, Layer
from opclock.query.registry import DOWNLOADS, QUERIES
from opclock.schemas import message_class
from opclock.server.parameters import run_parameters

PINNED = Path(__file__).with_name("surface.txt")
REQUIRED = " requires"
"""A set whose name ends so may lose words, and must gain none."""

_SAMPLES = Path(__file__).parents[1] / "samples"
_CAPTURES = Path(__file__).with_name("captures") / "0.1.0"
_RETURNED = (Step, Caveat, Cooldown, Layer)
_NOT_MADE_BY_USERS = (opclock.Run, *_RETURNED, bench.Timing, bench.OperatorProfile)


def _public(names):
    return {it for it in names if not it.startswith("_")}


def _arguments(name, function):
    """``0:logdir`` is a position, ``steps=`` a keyword, and ``steps=None`` its default."""
    taken, required = set(), set()
    parameters = [it for it in inspect.signature(function).parameters.values() if it.name != "self"]
    for position, it in enumerate(parameters):
        if it.kind in (it.VAR_POSITIONAL, it.VAR_KEYWORD):
            taken.add("*" if it.kind == it.VAR_POSITIONAL else "**")
            continue
        if it.kind != it.KEYWORD_ONLY:
            taken.add(f"{position}:{it.name}")
        if it.kind != it.POSITIONAL_ONLY:
            taken.add(f"{it.name}=")
        if it.default is it.empty:
            required.add(it.name)
        elif isinstance(it.default, str | int | float | tuple | None):
            taken.add(f"{it.name}={it.default!r}".replace(" ", ""))
    return {f"{name}()": taken, f"{name}(){REQUIRED}": required}


def _keras_callback():
    """Loaded over a stand-in, as its arguments need no framework."""
    keras = SimpleNamespace(callbacks=SimpleNamespace(Callback=object))
    with patch.dict(sys.modules, tf_keras=keras):
        return runpy.run_module("opclock.keras")["Callback"]


def _results():
    timing = bench.Timing(name="forward", results=[1.0], number=1, repeats_asked=1)
    two = Benchmark(name="", kind="comparison", timings=[timing, timing])
    made = bench.Comparison(two), bench.ModelProfile(two), bench.Sweep(two, {})
    return (*made, bench.OperatorProfile(None, 0), opclock.InputError("", ""))


def python():
    found = _arguments("opclock.keras.Callback", _keras_callback())
    found["options of opclock.bench"] = {it.name for it in fields(Options)}
    results = {type(it): it for it in _results()}
    named = {it.__name__: it for it in _RETURNED}
    for module in (opclock, bench):
        found[module.__name__] = set(module.__all__)
        named |= {f"{module.__name__}.{it}": getattr(module, it) for it in module.__all__}
    for name, value in named.items():
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        if not (is_error or value in results or value in _NOT_MADE_BY_USERS):
            found |= _arguments(name, value)
        if inspect.isclass(value):
            found[name] = _public(dir(results.get(value, value))) - set(dir(Exception))
            for member, method in inspect.getmembers(value, inspect.isfunction):
                if member in found[name]:
                    found |= _arguments(f"{name}.{member}", method)
    rows = opclock.load(_CAPTURES / "benchmark").ops()
    return found | {"Rows": _public(dir(rows)) - set(dir(list))}


def _choices(hint):
    if isinstance(hint, EnumMeta):
        return [it.value for it in hint]
    if get_origin(hint) is Literal:
        return get_args(hint)
    return [choice for it in get_args(hint) for choice in _choices(it)]


def commands():
    """``--by=type`` is a choice, and ``--by:node`` the default."""
    found = {}
    main = typer.main.get_command(build_app())
    for name, command in {"": main, **main.commands}.items():
        words = found[f"$ opclock {name}".strip()] = set()
        hints = get_type_hints(command.callback)
        for it in command.params:
            flags = [flag for flag in (*it.opts, *it.secondary_opts) if flag.startswith("-")]
            words.update(flags, (f"{flags[0]}={one}" for one in _choices(hints[it.name])))
            if flags and not it.required:
                words.add(f"{flags[0]}:{getattr(it.default, 'value', it.default)}")
        required = {it.opts[0] for it in command.params if it.required}
        found[f"$ opclock {name}".strip() + REQUIRED] = required
    return found


def _fields(value, path, found):
    if isinstance(value, list):
        for it in value:
            _fields(it, path, found)
    elif isinstance(value, dict) and not path.endswith("peak_memory_bytes"):
        found[path].update(value)
        for key, it in value.items():
            _fields(it, f"{path}.{key}", found)


def outputs():
    """The fields that the commands really print, for runs that fill most of them."""
    offload, keras = _CAPTURES / "notifications", _CAPTURES / "keras_fit"
    asked = [
        *([it, run] for it in ("summary", "overview", "ops", "plan") for run in (offload, keras)),
        *([it, offload] for it in ("calls", "transfers", "ranks", "export", "ingest")),
        ["overview", _SAMPLES / "tf-gpu.run_metadata.pbtxt"],
        ["ops", keras, "--tree", "--critical"],
        ["compare", keras, keras, "--by", "scope", "--fail-above", "5%"],
        ["bench", "time:time", "time:time", "--number", "1", "--max-seconds", "0"],
    ]
    found = defaultdict(set)
    for command, *arguments in asked:
        for form in ("json", "csv"):
            done = CliRunner().invoke(
                build_app(), [command, *map(str, arguments), "--format", form]
            )
            assert done.exit_code == 0, (command, done.exception, done.stderr)
            if form == "json":
                _fields(json.loads(done.stdout), f"JSON of {command}", found)
            else:
                found[f"CSV of {command}"].update(done.stdout.partition("\n")[0].split(","))
    return found


def exports(folder):
    """A table's columns, with their types in Parquet, and the fields of a Chrome trace."""
    found = defaultdict(set)
    offload = opclock.load(_CAPTURES / "notifications")
    for table in ("ops", "calls", "transfers", "events"):
        offload.export(folder / "table.csv", "csv", table=table)
        header = (folder / "table.csv").read_text("utf-8").partition("\n")[0]
        found[f"export of {table}"].update(header.split(","))
        offload.export(folder / "table.parquet", "parquet", table=table)
        schema = pyarrow.parquet.read_schema(folder / "table.parquet")
        found[f"export of {table}"].update(f"{column.name}:{column.type}" for column in schema)
    for run in (offload, opclock.load(_CAPTURES / "pytorch")):
        run.export(folder / "trace.json", "chrome")
        _fields(json.loads((folder / "trace.json").read_bytes()), "export as chrome", found)
    return found


def exit_codes(folder):
    base, slower = folder / "base", folder / "slower"
    write_pair(base, slower)
    cases = {
        "gate_passes": ["compare", slower, base, "--fail-above", "5%"],
        "gate_fails": ["compare", base, slower, "--fail-above", "5%"],
        "unusable_input": ["ops", folder / "missing"],
    }
    words = set()
    for case, arguments in cases.items():
        done = subprocess.run([sys.executable, "-m", "opclock", *arguments], capture_output=True)
        words.add(f"{case}={done.returncode}")
    return {"exit codes": words}


def _declared_fields(described, path, found, within=()):
    """Every field that a type declares, at any depth."""
    if hasattr(described, "fields"):
        if described.cls not in within:
            for field in described.fields:
                found[path].add(field.encode_name)
                inner = f"{path}.{field.encode_name}"
                _declared_fields(field.type, inner, found, (*within, described.cls))
        return
    held = [getattr(described, name, None) for name in ("item_type", "value_type")]
    for inner in filter(None, [*held, *getattr(described, "types", ())]):
        _declared_fields(inner, path, found, within)


def routes():
    found = defaultdict(set)
    for route, function in (QUERIES | DOWNLOADS).items():
        hints = get_type_hints(function)
        parameters = msgspec.structs.fields(list(hints.values())[1])
        words = found[f"route {route}?"] = set(run_parameters(function))
        for parameter in parameters:
            words.add(parameter.name)
            words.update(f"{parameter.name}={choice}" for choice in _choices(parameter.type))
            if isinstance(parameter.default, str | int | float):
                words.add(f"{parameter.name}:{parameter.default}")
        found[f"route {route}?{REQUIRED}"] = {it.name for it in parameters if it.required}
        found[f"route {route}"] = set()
        _declared_fields(msgspec.inspect.type_info(hints["return"]), f"route {route}", found)
    return found


def messages():
    """Other programs write these, by the fields' numbers."""
    found = {}
    waiting = [message_class(it).DESCRIPTOR for it in ("Manifest", "Notifications")]
    for message in waiting:
        words = found[f"message {message.name}"] = set()
        for it in message.fields:
            words.add(f"{it.name}={it.number}:{it.type}")
            words.update(f"{v.name}={v.number}" for v in getattr(it.enum_type, "values", ()))
            waiting += filter(None, [it.message_type])
    return found


def surface():
    with tempfile.TemporaryDirectory() as folder:
        written = exports(Path(folder)) | exit_codes(Path(folder))
    declared = python() | commands() | routes() | messages() | python_names() | url_keys()
    return declared | outputs() | written


def pinned():
    lines = (line.partition(" | ") for line in PINNED.read_text("utf-8").splitlines())
    return {name.removesuffix(" |"): set(words.split()) for name, _, words in lines}


def breaks(before, now):
    """What would stop a program that was written against ``before``."""
    for name, words in before.items():
        if name not in now:
            yield f"{name} is gone"
        elif name.endswith(REQUIRED):
            yield from (f"{name} {it} now" for it in sorted(now[name] - words))
        else:
            yield from (f"{name} lost {it}" for it in sorted(words - now[name]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache, patch.dict("os.environ", OPCLOCK_CACHE=cache):
        now = surface()
    if broken := PINNED.exists() and list(breaks(pinned(), now)):
        sys.exit("\n".join(broken))
    lines = (" ".join([name, "|", *sorted(words)]) for name, words in sorted(now.items()))
    PINNED.write_text("".join(f"{line}\n" for line in lines), "utf-8")
