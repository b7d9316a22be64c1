"""Has a peer make its operator table, and fails if that is empty: PEER FILE."""

import json
import sys
import tempfile
from pathlib import Path


def xprof(file: Path) -> int:
    from xprof.convert.raw_to_tool_data import xspace_to_tool_data

    tables, _ = xspace_to_tool_data([str(file)], "framework_op_stats", {})
    return len(json.loads(tables)[0]["rows"])


def tfprof(file: Path) -> int:
    import tensorflow.compat.v1 as tf
    from tensorflow.python.profiler.model_analyzer import _build_options
    from tensorflow.python.util._pywrap_tfprof import PrintModelAnalysis

    # The public call wants a tf.Graph, which cannot be made of partition graphs.
    recorded = file.read_bytes()
    parts = tf.RunMetadata.FromString(recorded).partition_graphs
    graph = tf.GraphDef(node=[node for part in parts for node in part.node]).SerializeToString()
    wanted = tf.profiler.ProfileOptionBuilder.time_and_memory(0, 0) | {"output": "none"}
    options = _build_options(wanted).SerializeToString()
    tree = PrintModelAnalysis(graph, recorded, b"", b"scope", options)
    return len(tf.profiler.GraphNodeProto.FromString(tree).children)


def torch_tb_profiler(file: Path) -> int:
    from torch_tb_profiler.profiler.data import RunProfileData

    return len(RunProfileData.parse("0", "0", str(file), str(file.parent)).op_list_groupby_name)


def hta(file: Path) -> int:
    """With its leanest parser. It has no self times, so this adds up durations."""
    from hta.common.trace_parser import ParserBackend, set_default_trace_parsing_backend
    from hta.trace_analysis import TraceAnalysis

    set_default_trace_parsing_backend(ParserBackend.IJSON_BATCH_AND_COMPRESS)
    loaded = TraceAnalysis(trace_files={0: str(file)}, trace_dir=str(file.parent))
    return len(loaded.t.get_trace(0).groupby("name").dur.sum())


def main(peer: str, file: str) -> None:
    peers = {"xprof": xprof, "tfprof": tfprof, "torch-tb-profiler": torch_tb_profiler, "HTA": hta}
    # They keep caches beside their input.
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, Path(file).name)
        link.symlink_to(file)
        if not peers[peer](link):
            sys.exit(f"{peer} found no operator")


if __name__ == "__main__":
    main(*sys.argv[1:])
