"""TensorFlow's and XLA's allocator records, on other people's GPUs and TPUs."""

import numpy as np
import pytest

import opclock
from opclock.model.counters import ALLOCATED, BEFORE, NEVER, RESERVED
from xla.spaces import US, event, load, plane


@pytest.mark.parametrize(
    ("path", "device", "peak", "untouched", "allocator"),
    [
        ("xplane/keras-gpu", "GPU:0", 1573133568, 102456832, "FusedBatchNormV3"),
        ("xplane/jax-mi300-conv.xplane.pb", "GPU:0", 1730171904, 7045888, "XlaLaunch"),
        ("xplane/tpu-inference.xplane.pb", "TPU:0", 16106341504, 0, "XlaLaunch"),
        ("tf-runmetadata/alexnet-train.stepstats.pbtxt", "GPU:0", 1340736000, 86954240, "Conv2D"),
    ],
)
def test_live_blocks_add_up_to_the_level(corpus, path, device, peak, untouched, allocator):
    trace = opclock.load(corpus / path)._trace
    (blocks,) = (table for table in trace.allocations if table.device == device)
    (level,) = (one for one in trace.counters if (one.name, one.device) == (ALLOCATED, device))
    assert level.value.max() == peak
    for time in np.unique(level.time):
        live = blocks.size[(blocks.allocated_at <= time) & (time < blocks.freed_at)].sum()
        assert level.value[level.time <= time][-1] == live + untouched
    ops = trace.events.op[blocks.event[blocks.event >= 0]]
    assert allocator in {trace.operators[op].type for op in ops[ops >= 0]}


def test_blocks_are_paired_by_address_and_a_free_without_a_size_is_the_fall(tmp_path):
    def record(name, time, address, level, **more):
        stats = {"index_on_host": 0, "addr": address, "bytes_allocated": level}
        return event(f"Memory{name}", time, 0, **stats, **more)

    thread = [
        event("dense:MatMul", 1, 4),
        record("Allocation", 2, 64, 1100, allocation_bytes=100),
        record("Allocation", 6, 512, 1130, allocation_bytes=30, bytes_reserved=5000),
        record("Deallocation", 7, 64, 1030),
        record("Deallocation", 8, 4096, 330),
    ]
    trace = load(tmp_path, plane("/host:CPU", {"main": thread}))._trace
    (blocks,), (allocated, reserved) = trace.allocations, trace.counters
    assert blocks.size.tolist() == [100, 30, 700]
    assert (blocks.freed_at[0] - blocks.allocated_at[0], blocks.freed_at[1]) == (5 * US, NEVER)
    assert blocks.allocated_at[2] == BEFORE
    assert trace.strings[trace.events.name[blocks.event[0]]] == "dense"
    assert blocks.event[1:].tolist() == [-1, -1]
    assert allocated.value.tolist() == [1100, 1130, 1030, 330]
    assert (reserved.name, reserved.value[1]) == (RESERVED, 6130)
