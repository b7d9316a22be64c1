"""The benchmarks' inputs. Each is made once, alone in a folder under ``build/bench``."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from measuring import PROGRAMS
from tensorboard.compat.proto.config_pb2 import RunMetadata

from opclock.readers import wire

BUILD = Path(__file__).resolve().parents[1] / "build"
_NAMES = {"xplane": "host.xplane.pb", "kineto": "host.pt.trace.json", "run_metadata": "step.pb"}
_LENGTH_DELIMITED = 2


def _made(folder: str, name: str, make: Callable[[Path], object]) -> Path:
    file = BUILD / "bench" / folder / name
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        make(partial := file.with_name(".partial"))
        partial.replace(file)
    return file


def recorded(format: str, events: int) -> Path:
    """As the framework's profiler wrote it."""
    command = [sys.executable, str(PROGRAMS / "record_input.py"), format, str(events)]
    return _made(
        f"{format}-{events}", _NAMES[format], lambda it: subprocess.run([*command, it], check=True)
    )


def padded_xplane(source: Path, size: int) -> Path:
    """Constructed: the same events, with the first plane grown by fields that no schema has."""

    def head(field: int, length: int) -> bytes:
        return _varint(field << 3 | _LENGTH_DELIMITED) + _varint(length)

    def pad(file: Path) -> None:
        planes = list(wire.nested(source.read_bytes(), 1))
        largest = max(planes, key=len)
        filler = head(1000, 1 << 20) + bytes(1 << 20)
        with file.open("wb") as output:
            for plane in planes:
                fillers = size // len(filler) if plane is largest else 0
                output.write(head(1, len(plane) + fillers * len(filler)) + plane)
                output.writelines(filler for _ in range(fillers))

    return _made(f"xplane-padded-{size}", source.name, pad)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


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

    return _made(f"chain-{nodes}-{'scoped' if scoped else 'flat'}", "step.pb", write)
