"""Chrome trace JSON, in the dialect of each framework."""

import re
from collections.abc import Callable
from functools import lru_cache

from opclock.decode.json_document import json_head
from opclock.io.source import Source
from opclock.readers.chrome import generic
from opclock.readers.mxnet import trace as mxnet
from opclock.readers.onnx_runtime import graph as onnx_graph
from opclock.readers.onnx_runtime import profile as onnx_runtime
from opclock.readers.pytorch import files as kineto_files
from opclock.readers.pytorch import trace as kineto
from opclock.readers.reader import Reader
from opclock.readers.tensorflow import timeline as tf_timeline
from opclock.readers.tvm import trace as tvm
from opclock.readers.xplane import trace_json as tf_trace


def _has(key: str, value: str = "") -> str:
    return rf'"(?:{key})"\s*:\s*' + (f'"(?:{value})' if value else "")


_IS_TRACE = re.compile("|".join([_has("traceEvents"), _has("ph", r'[A-Za-z]"')]))
# A long job's list of process groups can push its first event out of the head.
_KINETO_HEADER = re.compile(_has("distributedInfo|deviceProperties|computeProperties") + r"[\[{]")
_KINETO_FIELD = re.compile(_has("schemaVersion|baseTimeNanoseconds|pg_config|totalGlobalMem"))


@lru_cache(maxsize=1)
def _is_trace(head: str) -> bool:
    return ('"traceEvents"' in head or '"ph"' in head) and bool(_IS_TRACE.search(head))


def _shows(*signs: str) -> Callable[[Source], bool]:
    """A sniffer for the traces whose head has any of these signs."""
    pattern = re.compile("|".join(signs))

    def sniff(source: Source) -> bool:
        head = json_head(source)
        return bool(_is_trace(head) and pattern.search(head))

    return sniff


_shows_kineto = _shows(
    _KINETO_HEADER.pattern,
    _has("cat", '(?:cpu_op|cuda_runtime|user_annotation|python_function|gpu_mem(?:cpy|set))"'),
    _has("[Ee]xternal id|baseTimeNanoseconds"),
    _has("pid", '(?:CPU|CUDA) functions"'),
)


def _is_kineto(source: Source) -> bool:
    head = json_head(source)
    return _shows_kineto(source) or all(
        sign.search(head) for sign in (_KINETO_HEADER, _KINETO_FIELD)
    )


def _is_tvm(source: Source) -> bool:
    head = json_head(source)
    if not _is_trace(head) or re.search(_has("cat|dur|args"), head):
        return False
    return source.name.startswith("_tvmdbg") or bool(re.search(_has("name", tvm.FUNCTION), head))


READERS: tuple[Reader, ...] = (
    # An export keeps its source's names, which must not make it pass for that format.
    Reader(generic.FORMAT, _shows(_has("writer", 'opclock"')), generic.read),
    Reader(
        kineto.FORMAT,
        _is_kineto,
        kineto.read,
        names=("*.pt.trace.json",),
        grouping=kineto_files.GROUPING,
    ),
    Reader(
        onnx_runtime.FORMAT,
        _shows(
            _has("name", r'model_loading_|session_initialization"|model_run"|[^"]*_kernel_time"'),
        ),
        onnx_runtime.read,
        names=("onnxruntime_profile_*.json",),
    ),
    Reader(
        mxnet.FORMAT,
        _shows(
            _has("name", r'[cg]pu/\d+"'), _has("cat", '(?:MXNET_C_API|Device Storage|operator)"')
        ),
        mxnet.read,
    ),
    Reader(
        tf_timeline.FORMAT,
        _shows(_has("name", r'(?:/[^"]* Compute|Scope:0)"|Op \w+ threads: '), _has("cat", 'Op"')),
        tf_timeline.read,
    ),
    Reader(
        tf_trace.FORMAT,
        _shows(_has("name", r'(?:[^"/]* )?/(?:host:CPU|device:[A-Z]+:\d)'), _has("long_name")),
        tf_trace.read,
        names=("*.trace.json",),
    ),
    Reader(tvm.FORMAT, _is_tvm, tvm.read, names=("_tvmdbg_execution_trace.json",)),
    Reader(generic.FORMAT, _shows(""), generic.read),
    onnx_graph.READER,
)
