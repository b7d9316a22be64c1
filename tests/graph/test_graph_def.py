import gzip

import pytest
from google.protobuf import text_format
from tensorboard.compat.proto import config_pb2, graph_pb2, meta_graph_pb2

from graph.drafts import CALL, graph_def, offloading_graph, write_offload
from opclock.io.source import ReadOptions, Source
from opclock.model.errors import InputError
from opclock.model.graph import CONTROL, Input, Stage, Tensor
from opclock.readers.tensorflow.graph_def import (
    READERS,
    graphs_of,
    graphs_of_run_metadata,
    parse_input,
    tensor_of,
)

LIBRARY = """
node { name: "x" op: "Placeholder" }
node { name: "call" op: "PartitionedCall" input: "x"
       attr { key: "f" value { func { name: "f" } } } }
node { name: "after" op: "Neg" input: "call:1" }
node { name: "loop" op: "While" input: "after"
       attr { key: "body" value { func { name: "again" } } } }
library {
  function {
    signature { name: "f" input_arg { name: "a" }
                output_arg { name: "v" } output_arg { name: "i" } }
    node_def { name: "top" op: "TopKV2" input: "a" }
    ret { key: "v" value: "top:values:0" }
    ret { key: "i" value: "top:indices:0" }
  }
  function {
    signature { name: "again" input_arg { name: "a" } output_arg { name: "r" } }
    node_def { name: "self" op: "again" input: "a" }
    ret { key: "r" value: "self:r:0" }
  }
}
"""


def nodes_of(message):
    return {
        node.name: node for node in graphs_of(message.SerializeToString(), Stage.DEFINED)[0].nodes
    }


def claimed_by(path):
    return [reader for reader in READERS if reader.sniff(Source(str(path)))]


def test_inputs():
    assert [parse_input(text) for text in ("a/b", "a:12", "^a")] == [
        Input("a/b", 0),
        Input("a", 12),
        Input("a", CONTROL),
    ]


def test_a_size_is_given_only_when_it_is_known():
    assert tensor_of(19, (2, 3)) == Tensor("float16", (2, 3), 12)
    assert tensor_of(101, ()) == Tensor("float32", (), 4)
    assert tensor_of(1, (-1, 3)).bytes is None
    assert tensor_of(7, (3,)).bytes is None
    assert tensor_of(1, None) == Tensor("float32")


@pytest.mark.parametrize(
    ("op", "attributes", "dtype"),
    [
        ("Less", {"T": 1}, "bool"),
        ("Shape", {"T": 1}, "int32"),
        ("Cast", {"SrcT": 1, "DstT": 9}, "int64"),
        ("RandomUniform", {"T": 3, "dtype": 2}, "float64"),
        ("VarHandleOp", {"dtype": 1}, "resource"),
    ],
)
def test_output_types(op, attributes, dtype):
    message = graph_def(f"n = {op}()")
    for name, number in attributes.items():
        message.node[0].attr[name].type = number
    assert nodes_of(message)["n"].outputs[0].dtype == dtype


def test_calls_and_loops_are_expanded_and_recursion_ends():
    message = text_format.Parse(LIBRARY, graph_pb2.GraphDef())
    nodes = nodes_of(message)
    assert nodes["call/top"].inputs == [Input("x")]
    assert nodes["after"].inputs == [Input("call/top", 1)]
    assert nodes["loop/body/_0/self"].inputs == [Input("after")]
    assert len(nodes) == 6
    names = [graph.name for graph in graphs_of(message.SerializeToString(), Stage.DEFINED, "main")]
    assert names == ["main", "f", "again"]


def test_partitions_are_joined():
    host = graph_def("a = Const()", "a/_0 = _Send(a)")
    device = graph_def("a/_1 = _Recv()", "b = Neg(a/_1)")
    host.node[1].attr["tensor_name"].s = device.node[0].attr["tensor_name"].s = b"edge_1_a"
    device.node[1].device = "/job:localhost/replica:0/task:0/device:GPU:0"
    data = config_pb2.RunMetadata(partition_graphs=[host, device]).SerializeToString()
    (joined,) = graphs_of_run_metadata(data)
    assert joined.stage == Stage.EXECUTED
    assert joined.nodes[2].inputs == [Input("a/_0")]
    assert joined.nodes[3].device == "GPU:0"


def test_a_neuron_op_opens_also_inside_a_function():
    call = offloading_graph().node[4]
    call.attr["executable"].s = bytes(204) + bytes(range(16)) + bytes(900)
    message = graph_def("run = f()")
    function = message.library.function.add(node_def=[call])
    function.signature.name = "f"
    node = nodes_of(message)[f"run/{CALL}"]
    assert node.program == "000102030405060708090a0b0c0d0e0f"
    assert [inner.type for inner in node.inner.nodes] == ["Placeholder", "Conv2D", "Relu"]
    assert (node.inner.inputs, node.inner.outputs) == ([Input("fed/_0")], [Input("net/relu")])
    assert node.inner.input_tensors == [Tensor("float32", (2, 256), 2048)]
    assert node.inner.batch_axes == [0]


GRAPH = graph_def("a = Const()", "b = Neg(a)")
META_GRAPH = meta_graph_pb2.MetaGraphDef(graph_def=GRAPH)
META_BYTES = META_GRAPH.SerializeToString()


@pytest.mark.parametrize(
    ("format_name", "content"),
    [
        ("tf-graphdef", GRAPH.SerializeToString()),
        ("tf-graphdef", gzip.compress(GRAPH.SerializeToString())),
        ("tf-graphdef", f"# A comment\n{GRAPH}".replace("\n", "\r\n").encode("utf-16")),
        ("tf-metagraph", META_BYTES),
        ("tf-metagraph", str(META_GRAPH).encode()),
        ("tf-savedmodel", bytes([8, 1, 18, len(META_BYTES)]) + META_BYTES),
        ("tf-savedmodel", f"saved_model_schema_version: 1 meta_graphs {{ {META_GRAPH} }}".encode()),
    ],
    ids=range(7),
)
def test_files_are_known_by_content(tmp_path, format_name, content):
    path = tmp_path / "unnamed"
    path.write_bytes(content)
    (reader,) = claimed_by(path)
    (recording,) = reader.read(Source(str(path)), ReadOptions())
    assert reader.format == format_name
    assert [node.name for node in recording.graphs[0].nodes] == ["a", "b"]


@pytest.mark.parametrize("content", [GRAPH.SerializeToString(), str(GRAPH).encode()], ids=range(2))
def test_a_cut_file_is_refused_by_name(tmp_path, content):
    path = tmp_path / "cut.pb"
    path.write_bytes(content[:-3])
    with pytest.raises(InputError, match=r"cut\.pb: .*cut short"):
        claimed_by(path)[0].read(Source(str(path)), ReadOptions())


def test_profiles_are_left_to_their_own_readers(tmp_path):
    folder = write_offload(tmp_path)
    metadata = config_pb2.RunMetadata.FromString((folder / "run_metadata.pb").read_bytes())
    graphs_only = config_pb2.RunMetadata(partition_graphs=[GRAPH])
    (folder / "steps.pb").write_bytes(metadata.step_stats.SerializeToString())
    (folder / "graphs.pb").write_bytes(graphs_only.SerializeToString())
    (folder / "graphs.pbtxt").write_text(str(graphs_only))
    assert [path.name for path in folder.iterdir() if claimed_by(path)] == ["graph.pb"]


def test_only_the_graphs_of_the_corpus_are_claimed(corpus):
    claimed = {path.name for path in corpus.rglob("*") if path.is_file() and claimed_by(path)}
    assert claimed == {"graph.pb", "tfprof-testdata.graph.pbtxt"}
