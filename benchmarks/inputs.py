"""The benchmarks' inputs. Each is made once, alone in a folder under ``build/bench``."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from measuring import PROGRAMS
from tensorboard.compat.proto.config_pb2 import RunMetadata

from opclock.decode import wire

BUILD = Path(__file__).resolve().parents[1] / "build"
_NAMES = {"xplane": "host.xplane.pb", "kineto": "host.pt.trace.json", "run_metadata": "step.pb"}
_PLANES, _LINES, _TIMESTAMP = 1, 3, 3
"""Fields of XSpace, XPlane and XLine."""


def from_corpus(name: str) -> Path:
    corpus = os.environ.get("OPCLOCK_CORPUS", BUILD.parents[1] / "shared" / "corpus")
    if not (path := Path(corpus, name)).exists():
        sys.exit(f"This part needs {name}: set OPCLOCK_CORPUS to the folder of real traces.")
    return path


def made(folder: str, name: str, make: Callable[[Path], object]) -> Path:
    file = BUILD / "bench" / folder / name
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        make(partial := file.with_name(".partial"))
        partial.replace(file)
    return file


def recorded(format: str, events: int) -> Path:
    """As the framework's profiler wrote it."""
    command = [sys.executable, str(PROGRAMS / "record_input.py"), format, str(events)]
    return made(
        f"{format}-{events}", _NAMES[format], lambda it: subprocess.run([*command, it], check=True)
    )


def _encode_field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | wire.VARINT) + _varint(value)
    return _varint(number << 3 | wire.BYTES) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def repeated_xplane(source: Path, times: int) -> Path:
    """Constructed: each line of the host's plane over again, an hour later each time."""

    def repeat(file: Path) -> None:
        planes = list(wire.nested(memoryview(source.read_bytes()), _PLANES))
        host = max(planes, key=len)
        again = []
        for line in wire.nested(host, _LINES):
            began = next((it for number, _, it in wire.fields(line) if number == _TIMESTAMP), 0)
            for turn in range(1, times):
                # Of a field that comes twice, the last counts.
                later = _encode_field(_TIMESTAMP, began + turn * 3600 * 10**9)
                again.append(_encode_field(_LINES, b"".join([line, later])))
        with file.open("wb") as output:
            for plane in planes:
                whole = b"".join([plane, *(again if plane is host else ())])
                output.write(_encode_field(_PLANES, whole))

    return made(f"xplane-{times}-times", source.name, repeat)


def chain(nodes: int, *, scoped: bool) -> Path:
    """Constructed: a step of operators that each feed the next, with made-up times."""

    def write(file: Path) -> None:
        metadata = RunMetadata()
        device = metadata.step_stats.dev_stats.add(device="/device:CPU:0")
        graph, before, now = metadata.partition_graphs.add(), list[str](), 1
        for index in range(nodes):
            name = f"stage{index // 1000}/block{index // 25}/op{index}" if scoped else f"op{index}"
            type_, length = ("MatMul", "Relu", "AddV2")[index % 3], 1 + index * 7919 % 500
            graph.node.add(name=name, op=type_, input=before, device=device.device)
            device.node_stats.add(
                node_name=name,
                timeline_label=f"{name} = {type_}({', '.join(before)})",
                all_start_micros=now,
                op_end_rel_micros=length,
                all_end_rel_micros=length,
            )
            before, now = [name], now + length
        file.write_bytes(metadata.SerializeToString())

    return made(f"chain-{nodes}-{'scoped' if scoped else 'flat'}", "step.pb", write)
