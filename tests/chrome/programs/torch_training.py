"""Profiles a small training loop, and saves what PyTorch itself makes of the trace."""

import json
import sys
from pathlib import Path

import torch
from torch import nn
from torch.profiler import profile, record_function, schedule
from torch.utils.checkpoint import checkpoint


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(1, 2, 3)
        self.head = nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 2))

    def forward(self, images):
        return checkpoint(self.head, self.conv(images).flatten(1), use_reentrant=False)


def train(path, model, **options):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    loader = torch.utils.data.DataLoader(torch.randn(16, 1, 4, 4), batch_size=4)
    with profile(schedule=schedule(wait=0, warmup=1, active=2, repeat=1), **options) as profiler:
        for batch in loader:
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
            profiler.step()
    profiler.export_chrome_trace(str(path))
    return profiler


def mark(model):
    opened = []
    for name, module in model.named_modules():
        label = f"nn.Module: {name or type(module).__name__}"
        module.register_forward_pre_hook(
            lambda *_, label=label: opened.append(record_function(label).__enter__())
        )
        module.register_forward_hook(
            lambda *_: opened.pop().__exit__(None, None, None), always_call=True
        )
    return model


folder = Path(sys.argv[1])
torch.set_num_threads(1)
plain = train(folder / "plain.json", Net(), record_shapes=True, profile_memory=True)
averages = {it.key: (it.count, it.self_cpu_time_total) for it in plain.key_averages()}
(folder / "averages.txt").write_text(json.dumps(averages))
train(folder / "frames.json", Net(), with_stack=True)
train(folder / "marked.json", mark(Net()), with_stack=True)
