"""Kineto traces of a data-parallel job, with made-up times."""

import json

STEP_US = 10_000
COMPUTE_US = 4_000


def write_rank(folder, rank, late_us=0, steps=range(3), kernels=1, backend="nccl", **job):
    """Each step computes, then waits in an all-reduce that ends at the same time on every rank."""
    events = []

    def add(category, name, start, duration, track=(1, 1), **args):
        span = {"ph": "X", "cat": category, "name": name, "ts": start, "dur": duration}
        events.append(span | {"pid": track[0], "tid": track[1], "args": args})

    def launch(op, kernel, at, start, duration):
        ids = {"correlation": len(events) + 1}
        add("cpu_op", op, at, 0.5)
        add("cuda_runtime", "cudaLaunchKernel", at + 0.125, 0.25, **ids)
        add("kernel", kernel, start, duration, (rank % 8 + 2, 7), device=rank % 8, **ids)

    for step in steps:
        begin, length = 1_000_000 + step * STEP_US, COMPUTE_US + late_us
        add("user_annotation", f"ProfilerStep#{step}", begin, STEP_US)
        arrival, rest = begin + 10 + length, STEP_US - 10 - length
        if backend == "gloo":
            add("cpu_op", "aten::mm", begin + 10, length)
            add("user_annotation", "gloo:all_reduce", arrival, rest, (1, 2))
            continue
        for index in range(kernels):
            start = begin + 10 + index * length / kernels
            launch("aten::mm", "gemm", begin + index, start, length / kernels)
        if backend:
            launch("nccl:all_reduce", "ncclKernel_AllReduce", begin + kernels, arrival, rest)
    header = {
        "schemaVersion": 1,
        "distributedInfo": job | {"rank": rank},
        "baseTimeNanoseconds": 10**18,
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"rank{rank}.pt.trace.json"
    path.write_text(json.dumps(header | {"traceEvents": events}))
    return path


def write_job(folder, ranks, late=None, **settings):
    """``late`` gives the µs by which some ranks compute longer."""
    for rank in range(ranks):
        write_rank(folder, rank, (late or {}).get(rank, 0), **settings)
    return folder
