"""Records a two-process job on loopback, in which rank 1 is late for every step's gradients."""

import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.profiler import profile, schedule

STEPS = 3
LATE_S = 0.3


def work(rank, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder / 'store'}", rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
    part, whole = torch.ones(100), torch.empty(200)
    with profile(
        record_shapes=True,
        schedule=schedule(wait=0, warmup=2, active=STEPS, repeat=1),
        on_trace_ready=lambda done: done.export_chrome_trace(
            str(folder / "traces" / f"rank{rank}.pt.trace.json")
        ),
    ) as profiler:
        for _ in range(2 + STEPS):
            loss = model(torch.ones(8, 64)).sum()
            time.sleep(LATE_S * rank)
            loss.backward()
            dist.all_gather_into_tensor(whole, part)
            dist.broadcast(part, 0)
            dist.all_to_all_single(torch.empty(100), part)
            if rank == 0:
                dist.send(part, 1)
            else:
                dist.recv(part, 0)
            dist.barrier()
            profiler.step()
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    folder = Path(sys.argv[1])
    (folder / "traces").mkdir(parents=True)
    torch.multiprocessing.start_processes(work, (folder,), nprocs=2, start_method="fork")
