"""One rank of a job that torchrun starts."""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn

# A store in a file opens no port.
rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=size)
torch.manual_seed(rank)
model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(8, 16), nn.Linear(16, 1)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(int(sys.argv[1])):
    loss = model(torch.randn(4, 8)).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if rank == 0:
        print(loss.item(), flush=True)
dist.destroy_process_group()
