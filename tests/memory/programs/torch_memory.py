"""Loops whose memory can be counted by hand. The sizes are repeated in the tests."""

import collections
import gc

import torch
from scenarios import scenario
from torch import nn
from torch.utils.checkpoint import checkpoint

import opclock

WIDTH, HIDDEN, BLOCKS = 128, 512, 6
torch.set_num_threads(1)


class Net(nn.Module):
    def __init__(self, checkpointed=()):
        super().__init__()
        self.checkpointed = checkpointed
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(WIDTH, HIDDEN), nn.GELU(), nn.Linear(HIDDEN, WIDTH))
            for _ in range(BLOCKS)
        )

    def forward(self, x):
        for index, block in enumerate(self.blocks):
            x = (
                checkpoint(block, x, use_reentrant=False)
                if index in self.checkpointed
                else block(x)
            )
        return x


def train(logdir, batch, *, checkpointed=(), keep=lambda output: None, steps=(2, 5), **options):
    gc.collect()
    model = Net(checkpointed)
    optimizer = torch.optim.AdamW(model.parameters(), **options)
    x = torch.randn(batch, WIDTH)
    losses = []
    with opclock.Writer(logdir, steps=steps) as writer:
        for step in range(7):
            with writer.step(step):
                optimizer.zero_grad()
                output = model(x)
                loss = output.sum()
                loss.backward()
                optimizer.step()
                losses.append(loss.detach())
                keep(output)


@scenario
def small_batch(logdir):
    train(logdir, 8, foreach=True)


@scenario
def first_step(logdir):
    train(logdir, 8, foreach=True, steps=(0, 4))


@scenario
def large_batch(logdir):
    train(logdir, 1024)


@scenario
def checkpointed(logdir):
    train(logdir, 1024, checkpointed=range(BLOCKS - 1))


@scenario
def leaking(logdir):
    history = []
    train(logdir, 1024, keep=lambda output: history.append(output.detach().softmax(-1)))


@scenario
def bounded_queue(logdir):
    recent = collections.deque(maxlen=2)
    train(logdir, 1024, keep=lambda output: recent.append(output.detach().softmax(-1)))
