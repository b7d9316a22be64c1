"""Builds small XSpace files. Times are in microseconds."""

import numpy as np

import opclock
from opclock.model.events import Kind
from opclock.model.trace import Trace
from opclock.schemas import message_class

US = 1000


def _varint(value):
    value %= 2**64
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*(it | 0x80 for it in groups[:-1]), groups[-1]])


def _field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def event(name, start, duration, /, **stats):
    return name, start, duration, stats


def plane(name, lines, type_stats=None):
    """``lines`` maps a name to events, and ``type_stats`` an event's name to what they share."""
    stat_ids, type_ids = {}, {it: n for n, it in enumerate(type_stats or (), 1)}

    def encode_stats(number, stats):
        return b"".join(
            _field(
                number,
                _field(1, stat_ids.setdefault(key, len(stat_ids) + 1))
                + _field({int: 4, str: 5, bytes: 6}[type(value)], value),
            )
            for key, value in stats.items()
        )

    data = _field(2, name)
    for line, events in lines.items():
        encoded = (
            _field(1, type_ids.setdefault(title, len(type_ids) + 1))
            + _field(2, start * 10**6)
            + _field(3, duration * 10**6)
            + encode_stats(4, stats)
            for title, start, duration, stats in events
        )
        data += _field(3, _field(2, line) + b"".join(_field(4, it) for it in encoded))
    for title, number in type_ids.items():
        shared = encode_stats(5, (type_stats or {}).get(title, {}))
        data += _field(4, _field(1, number) + _field(2, _field(2, title) + shared))
    for key, number in stat_ids.items():
        data += _field(5, _field(1, number) + _field(2, _field(2, key)))
    return _field(1, data)


def instruction(name, opcode, *operands, op_name="", body=(), **fields):
    return name, opcode, operands, op_name, body, fields


def module(*instructions):
    """An encoded HLO module. Every result is ``f32[4,8]``."""
    program = message_class("HloProgram")()

    def add_computation(members):
        computation = program.module.computations.add(id=len(program.module.computations) + 1)
        ids = {member[0]: number for number, member in enumerate(members, 1)}
        for name, opcode, operands, op_name, body, fields in members:
            computation.instructions.add(
                name=name,
                opcode=opcode,
                id=ids[name],
                operand_ids=[ids[it] for it in operands],
                shape={"element_type": 11, "dimensions": [4, 8]},
                metadata={"op_name": op_name},
                called_computation_ids=[add_computation(body)] if body else [],
                **fields,
            )
        computation.root_id = len(members)
        return computation.id

    program.module.entry_computation_id = add_computation(instructions)
    return program.SerializeToString()


def metadata(modules):
    return plane("/host:metadata", {}, {name: {"Hlo Proto": it} for name, it in modules.items()})


def jax_call(function, start, duration, **stats):
    """JAX records each call twice, one inside the other."""
    name = f"PjitFunction({function})"
    return [
        event(name, start, duration),
        event(name, start, duration),
        event("PjRtLoadedExecutable::Execute", start + 1, duration - 2, **stats),
    ]


def load(folder, *planes):
    path = folder / "built.xplane.pb"
    path.write_bytes(b"".join(planes))
    return opclock.load(path)


def rows(run, by="node"):
    return {row["name"]: row for row in run.ops(by=by)}


def codes(run):
    return {it["code"]: it["count"] for it in run.summary()["diagnostics"]}


def operators(run):
    return {it.name: it for it in run._trace.operators}


def arguments(run, op_type):
    """The distinct arguments of the events of one type of operator."""
    trace = run if isinstance(run, Trace) else run._trace
    ops = [number for number, operator in enumerate(trace.operators) if operator.type == op_type]
    used = set(trace.events.arguments[np.isin(trace.events.op, ops)].tolist())
    return [trace.arguments[number] for number in sorted(used - {0})]


def launch_times(run):
    """For each execution in order: when the call that it counts under began, or None."""
    events = run._trace.events
    executions = sorted((events.kind == Kind.EXECUTION).nonzero()[0], key=events.start.__getitem__)
    return [
        None if events.cause[it] < 0 else events.start[events.call[events.cause[it]]] // US
        for it in executions
    ]
