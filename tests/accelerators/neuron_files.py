"""Constructed Neuron files. Field numbers are written out, so that they check the schema."""

import gzip
import io
import json
import struct
import tarfile

UUID = bytes(range(16))
MODEL = 171450338541704
HOST_NS = 1_770_000_000 * 10**9
DEVICE_NS = 257_000 * 10**9
"""The two clocks at one instant."""
LENGTH = 10_000
MATMUL, ACTIVATE, WAIT, DRAIN = 0x02, 0x21, 0xA0, 0xA2
ENGINES = ("Tensor", "Scalar")

# The runtime inserts two instructions first and one midway, and removes the compiler's second.
LOADED = ([WAIT, DRAIN, MATMUL, MATMUL, DRAIN, MATMUL], [ACTIVATE])
PATCHES = ([(0, 2, 0), (3, 1, 2), (4, 1, 0)], [])
COMPILED = ([(MATMUL, 1), (0xCC, None), (MATMUL, 2), (MATMUL, 3)], [(ACTIVATE, 1)])
RAN = (
    # engine, position, start, duration, opcode, layer, backend name
    (0, 0, 0, 900, "EVENT_SEMAPHORE", "", ""),
    (0, 1, 900, 100, "DRAIN", "", ""),
    (0, 2, 1000, 3000, "MATMUL", "net/mm", "I-1"),
    (1, 0, 2000, 3000, "ACTIVATE", "net/mm", "I-1"),
    (0, 3, 6000, 1000, "MATMUL", "net/out", "I-2"),
    (0, 5, 8000, 500, "MATMUL", "", "I-3"),
)


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    data = b""
    for number, value in fields:
        if isinstance(value, int):
            data += varint(number << 3) + varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            data += varint(number << 3 | 2) + varint(len(value)) + value
    return data


def code_of(opcodes):
    return b"".join(bytes([it]).ljust(64, b"\0") for it in opcodes)


def ntff(*, starts=(DEVICE_NS,), version=6, uuid=UUID, with_code=True, lose_end=False):
    body, core = b"", [(1, "sg00"), (3, 4)]
    addresses = (0x8005_C041_8000, 0x8005_C040_0000)
    for engine, opcodes in enumerate(LOADED):
        code = code_of(opcodes if with_code else [0] * len(opcodes))
        core.append(
            (4, message((1, engine), (2, addresses[engine]), (7, len(body)), (8, len(code))))
        )
        patches = [(2, message((1, 64 * at), (2, n), (3, how))) for at, n, how in PATCHES[engine]]
        core.append((5, message((1, engine), *patches)))
        body += code
    records = []
    for zero in starts:
        before = (0, 1, -5000, 100)
        for engine, position, start, duration, *_ in (before, *RAN):
            word = 1 << 31 | (engine + 1) << 26 | (addresses[engine] // 64 + position) & 0x1FFFFF
            records.append(struct.pack("<IIQ", word, 0, (zero + start) * 1000 + 400))
            if not (lose_end and position == 3):
                end = (zero + start + duration) * 1000 + 700
                records.append(struct.pack("<IIQ", word | 1 << 24, 0, end))
    metadata = message(
        (1, "model.neff"),
        (4, message((4, message((1, message(*core)))), (5, uuid))),
        (9, "trn2.3xlarge"),
        *((15, message((1, uuid), (2, it * 1000), (3, (it + LENGTH) * 1000))) for it in starts),
        (16, message((5, len(body)), (6, 16 * len(records)), (7, 4))),
    )
    header = bytes([version]) + len(metadata).to_bytes(7, "little")
    return header.ljust(128, b"\0") + metadata + body + b"".join(records)


def debug_info(*entries):
    def entry(number, name, parent):
        return message((1, number), (2, name), *([] if parent is None else [(3, varint(parent))]))

    return message(*((3, entry(*it)) for it in entries))


def neff(*, uuid=UUID, compiled=COMPILED, more=None):
    level = "debug_info/debug_info_{}.dbg_sg000000".format
    members = {
        level("penguin"): debug_info((11, "", 21), (12, "", 22), (13, "", None)),
        level("hlo"): debug_info((21, "%dot.1 = dot(%a)", 31), (22, "%dot.2 = dot(%b)", 32)),
        level("pttf"): debug_info((31, "net/mm", None), (32, "net/out", None)),
    }
    for file, code in zip(("PE", "Activation"), compiled, strict=True):
        members[f"sg00/{file}.bin"] = code_of([opcode for opcode, _ in code])
        members[f"sg00/debug_info_asm_{file}.dbg"] = debug_info(*((0, "", it) for _, it in code))
        backend = debug_info(*((it, f"I-{it}", 10 + it) for it in (1, 2, 3)))
        members[f"sg00/debug_info_backend_{file}.dbg"] = backend
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in (members | (more or {})).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    header = struct.pack("<QQ", 2, 1024).ljust(204, b"\0") + uuid
    return header.ljust(1024, b"\0") + gzip.compress(archive.getvalue(), mtime=0)


def export(*, zero=0, length=LENGTH, uuid=UUID, **tables):
    instructions = [
        {
            "timestamp": zero + start,
            "duration": duration,
            "subgroup": ENGINES[engine],
            "subgraph": "sg00",
            "opcode": opcode,
            "layer": layer or "Unknown",
            "bir_instruction_name": backend,
        }
        for engine, _, start, duration, opcode, layer, backend in RAN
    ]
    packet = {"timestamp": zero + 100, "duration": 50, "transfer_size": 4096, "subgraph": "sg00"}
    document = {
        "instruction": instructions,
        "dma": [packet | {"aggregated": it, "queue_type": "input"} for it in ("no", "yes")],
        "neff_header": [{"uuid": uuid.hex()}],
        "summary": [{"instance_type": "trn2.3xlarge"}],
        "metadata": [{"first_hw_timestamp": zero, "last_hw_timestamp": zero + length}],
    }
    return json.dumps(document | tables)


def one_call(at=0, number=1, *, core=0, length=LENGTH):
    """Spans of (name, start, duration, thread, attributes). The device starts 3 µs after ``at``."""
    on = {"nc_idx": core}
    running = on | {"exec_id": number, "nc_timestamp_ns": DEVICE_NS + at + 3000}
    return [
        ("nrt_tensor_write", at + 100, 800, 1, on | {"size": 64, "tensor_name": "input0"}),
        ("dmem_buf_copyin", at + 200, 600, 1, on | {"size": 64}),
        ("nrt_execute", at + 1000, length + 5000, 1, on | {"model_id": MODEL}),
        ("kbl_exec_pre", at + 1100, 500, 1, on | {"exec_id": number}),
        ("nc_exec_running", at + 3000, length, 2, running | {"device_core_idx": 4}),
        ("nc_exec_running", at + 3000, 700, 2, running | {"device_core_idx": 5}),
        ("nrt_tensor_read", at + length + 7000, 2000, 1, on | {"size": 4096}),
    ]


def edges(spans):
    """Starts and stops, out of order as the runtime writes them."""
    for number, (name, start, duration, thread, attributes) in enumerate(spans, start=1):
        at_stop = {key: it + duration for key, it in attributes.items() if key.endswith("_ns")}
        yield name, "stop", HOST_NS + start + duration, thread, number, at_stop
        yield name, "start", HOST_NS + start, thread, number, attributes


def raw_system_trace(spans):
    """Returns ntrace.pb and trace_info.pb."""
    types = {name: at for at, name in enumerate(sorted({it[0] for it in spans}))}
    records = [
        message(
            (2, time),
            *([(7, types[name])] if types[name] else []),
            (9, thread),
            *((12, message((1, key), (2, str(it)))) for key, it in attributes.items()),
            (14, 1 if phase == "start" else 2),
            (15, number),
        )
        for name, phase, time, thread, number, attributes in edges(spans)
    ]
    names = ((2, message((1, at), (2, name))) for name, at in types.items())
    info = message(
        (10, message((1, "ntrace_inspect_type"), *names)),
        (10, message((1, "system_trace"), (2, message((1, MODEL), (2, "models/model.neff"))))),
        (14, len(records)),
    )
    return b"".join(struct.pack("<I", len(it)) + it for it in records), info


def write_system_trace(folder, spans):
    trace, info = raw_system_trace(spans)
    (folder / "ntrace.pb").write_bytes(trace)
    (folder / "trace_info.pb").write_bytes(info)


def exported_events(spans, process="7"):
    return [
        {"name": name, "timestamp": HOST_NS + start, "duration": duration, "thread_id": thread}
        | {"instance_id": "i-0", "process_id": process}
        | {key: str(it) for key, it in attributes.items()}
        for name, start, duration, thread, attributes in spans
    ]


def fetched_events(spans):
    return [
        {"event_type": name, "phase": phase, "timestamp_ns": time, "thread_id": thread}
        | {"tracking_id": number, "nc_idx": 0, "data": attributes}
        for name, phase, time, thread, number, attributes in edges(spans)
    ]


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
