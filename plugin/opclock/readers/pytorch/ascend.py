"""The tasks of Huawei's Ascend, as torch_npu writes them: with no category, in a named process.

Built from the profiler's documentation, and not checked against a real file.
"""

import re

from opclock.model.recording import Recording
from opclock.readers.chrome.table import COMPLETE, EventTable
from opclock.readers.pytorch.args import work_of

_HARDWARE = "Ascend Hardware"
_CATEGORIES = (
    (re.compile(r"AI_|MIX_|AICPU|KERNEL|DSA|DVPP|FFTS|HCCL|COMMUNICATION"), "npu_kernel"),
    (re.compile(r"MEMCPY|DMA"), "npu_memcpy"),
)


def adopt_ascend_tasks(table: EventTable, recording: Recording) -> None:
    """Give the tasks the categories that other back ends write."""
    pids = [pid for pid, name in table.processes.items() if name == _HARDWARE]
    if not pids:
        return
    for index, pid in enumerate(pids):
        if not table.process_labels.get(pid, "").startswith("NPU "):
            table.process_labels[pid] = f"NPU {index}"
    for index, event_type in enumerate(table.types):
        if event_type.track.pid in pids and event_type.phase == COMPLETE:
            task = str(work_of(event_type.attributes).task_type)
            # The rest record events or wait for them.
            category = next((name for kinds, name in _CATEGORIES if kinds.search(task)), "npu_sync")
            table.types[index] = event_type._replace(category=category)
    recording.diagnostics.add(
        "ascend_unlinked",
        f"{recording.path}: Ascend's kernels are counted under their own names, not under the "
        "operators that launched them. They are read by the profiler's documentation alone, so "
        "check the totals against its kernel_details.csv.",
    )
