"""Runs a small program on a simulated host and GPU, and writes what Kineto would record.

It shares no code with the replay, so running a changed program again gives the right answer.
"""

import json
import random

KERNELS = ("gemm", "softmax", "add")
LAUNCH_US, LATENCY_US, GAP_US, WAKE_US = 5, 2, 1, 3


def random_program(seed, *, streams=2, collectives=False):
    """A list of instructions, which ends with a synchronisation."""
    draw, program = random.Random(seed), []
    for _ in range(draw.randint(3, 5)):
        program.append(("input", draw.randint(50, 1500)))
        for _ in range(draw.randint(6, 14)):
            stream, roll = draw.randrange(streams), draw.random()
            if roll < 0.15 and streams > 1:
                program.append(("wait", stream, (stream + 1) % streams))
            elif roll < 0.25:
                program.append(("sync", stream))
            elif roll < 0.35:
                program.append(("python", draw.randint(10, 300)))
            kernel = draw.choice(KERNELS)
            program.append(("kernel", kernel, stream, draw.randint(10, 150), draw.randint(20, 900)))
        if collectives:
            program.append(("all_reduce", 0, 300))
    return [*program, ("sync", None)]


class Process:
    def __init__(self, rank, factors, offset_us, records_waits):
        self.rank, self.factors, self.offset = rank, factors, offset_us
        self.records_waits = records_waits
        self.now, self.events, self.correlation = 0.0, [], 0
        self.free, self.held = {}, {}

    def record(self, category, name, start, end, thread=1, **args):
        self.events.append(
            {"ph": "X", "cat": category, "name": name, "pid": int(thread == 1), "tid": thread}
            | {"ts": 1000 + self.offset + start, "dur": end - start, "args": args}
        )

    def call(self, name, length):
        self.correlation += 1
        self.record("cuda_runtime", name, self.now, self.now + length, correlation=self.correlation)
        self.now += length

    def launch(self, operator, stream, host_us):
        """Returns when the kernel can start."""
        began = self.now
        self.now += host_us * self.factors.get("host", 1)
        self.call("cudaLaunchKernel", LAUNCH_US)
        self.record("cpu_op", operator, began, self.now)
        ahead = max(self.free.get(stream, -GAP_US), self.held.pop(stream, -GAP_US))
        return max(self.now + LATENCY_US, ahead + GAP_US)

    def on_stream(self, category, name, stream, start, end, **args):
        args |= {"correlation": self.correlation, "device": 0, "stream": 7 + stream}
        self.record(category, name, start, end, 7 + stream, **args)

    def run(self, program):
        """Yields its arrival at each collective, and is sent when that ends."""
        for instruction, *given in program:
            if instruction == "all_reduce":
                start = self.launch("c10d::allreduce_", given[0], 20)
                end = yield start + given[1] * self.factors.get("communication", 1)
                message = {"Collective name": "allreduce", "Process Group Name": "0"}
                message |= {"In msg nelems": 64, "dtype": "Float", "Group size": 2}
                self.on_stream("kernel", "ncclDevKernel_AllReduce", given[0], start, end, **message)
                self.free[given[0]] = end
            else:
                getattr(self, instruction)(*given)

    def input(self, length):
        began = self.now
        self.now += length * self.factors.get("input", 1)
        self.record("user_annotation", "enumerate(DataLoader)#next", began, self.now)

    def python(self, length):
        self.now += length * self.factors.get("host", 1)

    def kernel(self, name, stream, host_us, length):
        start = self.launch(f"aten::{name}", stream, host_us)
        self.free[stream] = start + length * self.factors.get(f"kernel:{name}", 1)
        self.on_stream("kernel", name, stream, start, self.free[stream])

    def wait(self, stream, other):
        self.call("cudaEventRecord", 0)
        awaited = {
            "wait_on_stream": 7 + other,
            "wait_on_cuda_event_record_corr_id": self.correlation,
        }
        self.call("cudaStreamWaitEvent", 0)
        self.held[stream] = self.free.get(other, -GAP_US)
        if self.records_waits:
            self.on_stream("cuda_sync", "Stream Wait Event", stream, self.now, self.now, **awaited)

    def sync(self, stream):
        ends = self.free.values() if stream is None else [self.free.get(stream, 0)]
        began, length = self.now, max(0, *(end - self.now for end in ends)) + WAKE_US
        self.call("cudaDeviceSynchronize" if stream is None else "cudaStreamSynchronize", length)
        if stream is not None and self.records_waits:
            self.on_stream("cuda_sync", "Stream Sync", stream, began, self.now)


def simulate(programs, factors=None, *, folder=None, offset_us=0, records_waits=True):
    """The mean wall time in nanoseconds. Each later rank's clock is ``offset_us`` further ahead."""
    processes = [
        Process(rank, factors or {}, rank * offset_us, records_waits)
        for rank in range(len(programs))
    ]
    runs = [process.run(program) for process, program in zip(processes, programs, strict=True)]
    ends = [next(run, None) for run in runs]
    while ends[0] is not None:
        ends = [_resume(run, max(ends)) for run in runs]
    for process in processes if folder else ():
        job = {"backend": "nccl", "rank": process.rank, "world_size": len(programs)}
        trace = {"schemaVersion": 1, "distributedInfo": job, "traceEvents": process.events}
        (folder / f"rank{process.rank}.json").write_text(json.dumps(trace))
    return 1000 * sum(process.now for process in processes) / len(processes)


def _resume(run, end):
    try:
        return run.send(end)
    except StopIteration:
        return None
