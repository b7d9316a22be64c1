"""A compiled model meets a batch of a new size in its fourth profiled step."""

import sys

import torch

torch.set_num_threads(1)

model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 8))
compiled = torch.compile(model, backend="aot_eager")
compiled(torch.randn(64, 256)).sum().backward()

with torch.profiler.profile(
    schedule=torch.profiler.schedule(wait=0, warmup=1, active=6),
    on_trace_ready=lambda done: done.export_chrome_trace(f"{sys.argv[1]}/trace.json"),
) as profiler:
    for size in (64, 64, 64, 64, 48, 64, 64):
        compiled(torch.randn(size, 256)).sum().backward()
        profiler.step()
