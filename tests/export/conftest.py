import pytest

from opclock.export import ExportQuery, write_export
from opclock.link.pipeline import link
from opclock.model.arguments import Arguments
from opclock.model.events import Flag, Kind
from opclock.model.graph import Graph, Input, Node, Tensor
from opclock.model.operators import Lane, Operator
from opclock.model.recording import Recording

ODD_NAME = '=cmd "a" \\N &lt; <b>\n\x1b[31m é%d'


@pytest.fixture(scope="session")
def odd_name():
    return ODD_NAME


@pytest.fixture(scope="session")
def trace():
    """Two steps. A launch starts two kernels that overlap, and two host events overlap too."""
    recording = Recording("made-up", "test", origin_ns=1_700_000_000_123_456_789)
    host = recording.lanes[Lane("main")]
    stream = recording.lanes[Lane("stream 7", "GPU:0", nests=False)]
    conv = recording.operators[Operator("net/conv", "Conv2D", device="GPU:0")]
    odd = recording.operators[Operator(ODD_NAME, "Odd")]
    for number, at in ((3, 0), (4, 86_400_000_000_001)):
        link_id = {"correlation": number}
        recording.add(host, at, 10_000, Kind.STEP, "step", arguments=Arguments(step_number=number))
        recording.add(host, at + 1, 3_000, Kind.OPERATOR, "net/conv", op=conv)
        recording.add(host, at + 500, 999, Kind.LAUNCH, "launch", **link_id)
        recording.add(host, at + 2_000, 5_007, Kind.OPERATOR, ODD_NAME, op=odd)
        recording.add(stream, at + 1_001, 2_000, Kind.KERNEL, "gemm", **link_id)
        guessed = Flag.ESTIMATED_DURATION
        recording.add(stream, at + 2_001, 2_000, Kind.KERNEL, "bias", flags=guessed, **link_id)
        recording.add(stream, at + 400, 0, Kind.H2D, "copy", value=64, **link_id)
    recording.graphs.append(
        Graph(
            [
                Node("net/weights", "Const", outputs=[Tensor("float", (4,), 16)]),
                Node("net/conv", "Conv2D", "GPU:0", [Input("net/weights")], [Tensor(bytes=2048)]),
                Node(ODD_NAME, "Odd", "CPU", [Input("net/conv"), Input("net/weights", -1)]),
            ]
        )
    )
    return link([recording])


@pytest.fixture
def exported(trace, tmp_path):
    def write(file_format, of=trace, **options):
        path = tmp_path / f"export.{file_format}"
        write_export(of, ExportQuery(format=file_format, **options), str(path))
        return path

    return write
