"""Training loops as users write them, with and without a planted slow function."""

import time

import torch
from scenarios import scenario
from torch import nn

import opclock

SLOW_S = 0.02
torch.set_num_threads(1)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.head = nn.Linear(64, 64), nn.Linear(64, 4)

    def forward(self, inputs):
        return self.head(self.hidden(inputs).relu())


class Samples(torch.utils.data.Dataset):
    def __init__(self, decode):
        self.decode = decode

    def __len__(self):
        return 12

    def __getitem__(self, index):
        self.decode()
        return torch.randn(64)


def nothing():
    pass


def tokenize():
    time.sleep(SLOW_S)


@opclock.region("preprocess")
def preprocess():
    with opclock.region("tokenize"):
        tokenize()
    torch.zeros(3)


def train_step(model, optimizer, batch):
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()


def train(logdir, prepare=nothing, decode=nothing, **options):
    model = Net()
    optimizer = torch.optim.AdamW(model.parameters())
    with opclock.Writer(logdir, steps=(1, 4), **options) as writer:
        for number, batch in enumerate(torch.utils.data.DataLoader(Samples(decode), 2)):
            with writer.step(number):
                prepare()
                with opclock.region("train"):
                    train_step(model, optimizer, batch)


@scenario
def healthy(logdir):
    train(logdir, stacks=True)


@scenario
def slow(logdir):
    train(logdir, preprocess, stacks=True)


@scenario
def slow_loader(logdir):
    train(logdir, decode=tokenize, stacks=True)


@scenario
def marked_within(logdir):
    """Each call of the function begins in one step and ends in the next."""
    model = Net()

    @opclock.region("iteration")
    def iteration(writer, number):
        batch = torch.randn(2, 64)
        with writer.step(number):
            model(batch)
        torch.erf(batch)

    with opclock.Writer(logdir, steps=(1, 4), stacks=True) as writer:
        for number in range(6):
            iteration(writer, number)


@scenario
def healthy_regions(logdir):
    train(logdir)


@scenario
def slow_regions(logdir):
    train(logdir, preprocess)


@scenario
def own_profiler(logdir):
    logdir.mkdir()
    with torch.profiler.profile() as profile:
        with torch.profiler.record_function("by torch"):
            tokenize()
        preprocess()
    profile.export_chrome_trace(str(logdir / "trace.json"))


@scenario
def compiled(logdir):
    @torch.compile(backend="eager", fullgraph=True)
    def double(inputs):
        with opclock.region("double"):
            return 2 * inputs

    return double(torch.ones(1)).item()
