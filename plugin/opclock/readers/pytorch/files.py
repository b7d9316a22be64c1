"""How PyTorch's trace files make up runs."""

import re

from opclock.io.source import Source
from opclock.readers.reader import Grouping, StatedRank

_NAMED_BY_PROCESS = re.compile(r".+_\d+\.\d+\.pt\.trace\.json(\.gz)?")
_JOB = re.compile(r'"distributedInfo"\s*:\s*\{')
_RANK = re.compile(r'"rank"\s*:\s*(\d{1,9})')
_WORLD_SIZE = re.compile(r'"world_size"\s*:\s*(\d{1,9})')


def _stated_rank(source: Source) -> StatedRank | None:
    head = source.head_text
    job = _JOB.search(head)
    if not job or not (rank := _RANK.search(head, job.end())):
        return None
    world_size = _WORLD_SIZE.search(head, job.end())
    return StatedRank(int(rank[1]), int(world_size[1]) if world_size else None)


GROUPING = Grouping(
    stated_rank=_stated_rank,
    is_named_by_process=lambda name: bool(_NAMED_BY_PROCESS.fullmatch(name)),
    # The time in `worker.16231.pt.trace.json`.
    counter=re.compile(r"\d+(?=\.pt\.trace\.json)", re.IGNORECASE),
)
