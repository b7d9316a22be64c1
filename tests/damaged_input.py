"""What any file, however damaged, must lead to. The fuzzer shares this."""

import gzip
from pathlib import Path

import msgspec

from opclock.model.errors import InputError
from opclock.query import calls, graph, operators, overview, summary, timeline, transfers
from opclock.query.filters import Filter
from opclock.store.loading import load_files

SAMPLES = sorted(path for path in (Path(__file__).parent / "samples").iterdir() if path.is_file())
QUESTIONS = (
    (summary.summary, Filter()),
    (operators.operator_page, operators.OperatorsQuery(critical=True)),
    (operators.operator_page, operators.OperatorsQuery(by="scope", tree=True, per_step=True)),
    (overview.overview, overview.OverviewQuery()),
    (calls.calls, Filter()),
    (transfers.transfers, transfers.TransfersQuery(by="tensor")),
    (graph.graph, graph.GraphFilter()),
    (timeline.outline, timeline.RowsQuery()),
)
# Files that are read only together with another.
_BESIDE = {
    "ntrace.pb": ["trace_info.pb"],
    "trace_info.pb": ["ntrace.pb"],
    "neuron.neff": ["neuron.ntff"],
    "onnxruntime-model.onnx": ["onnxruntime-profile.json"],
    "notifications.csv": ["tf-offload.run_metadata.pb", "tf-graph.pb"],
    "notifications.pb": ["tf-offload.run_metadata.pb"],
    "tf-graph.pb": ["tf-offload.run_metadata.pb", "notifications.csv"],
}


def open_in_place_of(sample, data, folder):
    """The run's summary, after every view has answered; None if it is refused cleanly."""
    paths = [folder / sample.name]
    paths[0].write_bytes(data)
    for name in _BESIDE.get(sample.name, ()):
        paths.append(folder / name)
        paths[-1].write_bytes(sample.with_name(name).read_bytes())
    try:
        trace = load_files(
            [str(it) for it in paths if it.name not in ("trace_info.pb", "neuron.neff")]
        )
    except InputError as error:
        assert str(folder) in error.path and error.cause
        return None
    answers = [ask(trace, question) for ask, question in QUESTIONS]
    msgspec.json.encode(answers)
    totals, table = answers[:2]
    assert all((row.host_self_ns or 0) >= 0 and row.total_ns >= 0 for row in table.rows)
    if totals.ledger:
        parts = [part or 0 for part in msgspec.structs.astuple(totals.ledger)]
        assert min(parts) >= 0 and sum(parts) == totals.wall_ns
    return totals


def damaged(data, random):
    """Cut it, or overwrite, drop or repeat a few of its bytes."""
    at, size = random.randrange(len(data)), random.choice([1, 1, 2, 8, 60])
    junk = random.choice(
        [random.randbytes(size), b"9" * 20, b"-", b"\xff" * 9, b"\0" * size, b'"', b"\n"]
    )
    return random.choice(
        [
            data[:at],
            gzip.compress(data, mtime=0)[: at // 3 + 12],
            data[:at] + junk + data[at + len(junk) :],
            data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :],
            data[:at] + junk + data[at:],
            data[:at] + data[at + size :],
            data[: at + size] + data[at:],
        ]
    )
