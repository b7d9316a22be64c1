"""A NEURON_PROFILE folder, joined to the model's NeuronOps. All of it is constructed."""

import pytest
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from accelerators import neuron_files as files
from accelerators.looks import events_of, trace_of
from built import by_name, codes
from opclock.model.events import Flag, Kind
from opclock.run import Run
from opclock.store.discovery import find_runs

NODE, STEM = "net/neuron_op_4007ab", "net+neuron_op_4007ab"
CALLED = f"StatefulPartitionedCall/{NODE}"


def inner_graph():
    inner = GraphDef()
    inner.node.add(name="fed", op="Placeholder")
    inner.node.add(name="net/mm", op="MatMul", input=["fed"])
    inner.node.add(name="net/out", op="Conv2D", input=["net/mm"])
    return inner.SerializeToString()


def saved_model(uuid):
    """As TensorFlow 2 saves it: the NeuronOp is in a function of the library."""
    meta = MetaGraphDef()
    graph = meta.graph_def
    graph.node.add(name="x", op="Placeholder")
    call = graph.node.add(name="StatefulPartitionedCall", op="StatefulPartitionedCall", input=["x"])
    function = graph.library.function.add()
    call.attr["f"].func.name = function.signature.name = "serve"
    function.signature.input_arg.add(name="x", type=1)
    function.signature.output_arg.add(name="y", type=1)
    function.ret["y"] = f"{NODE}:output_tensors:0"
    attributes = function.node_def.add(name=NODE, op="NeuronOp", input=["x"]).attr
    attributes["graph_def"].s = inner_graph()
    attributes["executable"].s = files.neff(uuid=uuid) if uuid else b""
    attributes["input_names"].list.s.append(b"fed:0")
    attributes["output_names"].list.s.append(b"net/out:0")
    return files.message((1, 1), (2, meta.SerializeToString()))


def run_metadata():
    metadata = RunMetadata()
    lane = metadata.step_stats.dev_stats.add(device="/job:localhost/replica:0/task:0/device:CPU:0")
    lane.node_stats.add(
        node_name=CALLED,
        timeline_label=f"{CALLED} = NeuronOp(x)",
        all_start_micros=1_650_000_000 * 10**6,
        all_end_rel_micros=30,
    )
    return metadata.SerializeToString()


@pytest.mark.parametrize("has_host", [True, False], ids=["host", "no host"])
@pytest.mark.parametrize(
    ("profile", "graph", "uuid"),
    [
        (f"{STEM}.ntff", f"{STEM}.graph_def.pb", None),
        (f"{STEM}-10001-1.ntff", f"{STEM}.pb", None),
        ("renamed.ntff", None, files.UUID),
        ("old+neuron_op_99.ntff", None, files.UUID),
    ],
    ids=["library's stem", "daemon's stem", "id", "id despite the stem"],
)
def test_a_profile_opens_inside_its_node(tmp_path, profile, graph, uuid, has_host):
    files.write(tmp_path / "model", {"saved_model.pb": saved_model(uuid)})
    content = {profile: files.ntff(), f"{STEM}.neff": files.neff()}
    content |= {graph: inner_graph()} if graph else {}
    content |= {"run_metadata.pb": run_metadata()} if has_host else {}
    files.write(tmp_path / "profile", content)
    trace = trace_of(tmp_path)

    rows, nodes = by_name(Run(trace).ops()), trace.graph.nodes
    assert (rows["net/out"]["type"], rows["net/mm"]["device_busy_ns"]) == ("Conv2D", 4000)
    at = {it.node.name: index for index, it in enumerate(nodes)}
    assert nodes[nodes[at["net/mm"]].call].node.type == "NeuronOp"
    assert (at["net/mm"], at["net/out"]) in {(it.source, it.target) for it in trace.graph.edges}
    assert trace.graph.matched_share == 1
    assert codes(Run(trace).summary()) == ({"position_estimated": 1} if has_host else {})
    [execution] = events_of(trace, Kind.EXECUTION)
    assert execution["name"] == NODE
    if has_host:
        assert (execution["start"], execution["flags"]) == (10_000, Flag.ESTIMATED_START)
        assert rows[CALLED]["host_self_ns"] == 20_000


def test_the_dumped_graph_serves_where_the_model_is_missing(tmp_path):
    content = {f"{STEM}.ntff": files.ntff(), f"{STEM}.neff": files.neff()}
    files.write(tmp_path, content | {f"{STEM}.pb": inner_graph(), "host.pb": run_metadata()})
    run = Run(trace_of(tmp_path))
    assert by_name(run.ops())["net/out"]["type"] == "Conv2D"
    assert codes(run.summary()) == {"position_estimated": 1}


def test_the_neuron_ops_of_one_model_are_one_run(tmp_path):
    names = (f"{STEM}.ntff", "tail+neuron_op_77.ntff", "unrelated.ntff")
    files.write(tmp_path, dict.fromkeys(names, files.ntff()))
    assert [len(run.files) for run in find_runs(str(tmp_path))] == [2, 1]
