"""What ``NEURON_PROFILE`` writes: a set of files for each NeuronOp, named after that node."""

import os
import re

from opclock.io.source import ReadOptions, Source
from opclock.model.recording import Recording
from opclock.readers.reader import Reader, Role
from opclock.readers.tensorflow import graph_def

FORMAT = "neuron-graphdef"
_STEM = re.compile(r"(?:.*\+)?neuron_op_[0-9a-z]+(?:_\d+)?(?=[-.@_]|$)")
_GRAPH_DEF = next(reader for reader in graph_def.READERS if reader.format == "tf-graphdef")


def node_of(path: str) -> str:
    """The NeuronOp that a file or folder is named after. Empty if there is none."""
    stem = _STEM.match(os.path.basename(path))
    return stem[0].replace("+", "/") if stem else ""


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    """Read a NeuronOp's GraphDef, which is that node's inner graph and not the model's."""
    [recording] = _GRAPH_DEF.read(source, options)
    main = recording.graphs[0]
    if not any(node.type == "NeuronOp" for node in main.nodes):
        main.call = node_of(source.path)
        recording.format, recording.graphs = FORMAT, [main]
    return [recording]


READER = Reader(
    FORMAT,
    lambda source: bool(node_of(source.path)) and _GRAPH_DEF.sniff(source),
    _read,
    Role.GRAPH,
)
