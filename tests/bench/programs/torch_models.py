import copy
import random

import keras_models  # noqa: F401  Its scenarios run here on PyTorch.
import torch
from scenarios import scenario
from summaries import QUICK, command, summarised
from torch import nn

import opclock
from opclock import bench


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3, padding=1)
        self.block = nn.Sequential(nn.BatchNorm2d(4), nn.Dropout(0.5))
        self.relu = nn.ReLU(inplace=True)
        self.head = nn.Linear(4, 5)
        self.spare = nn.Linear(1, 1)
        self.calls = 0

    def forward(self, x):
        self.calls += random.choice([1, 2])
        x = self.relu(self.conv(x))
        return self.head(self.relu(x + self.block(x)).mean((2, 3)))


X, Y = torch.randn(2, 3, 8, 8), torch.tensor([1, 2])
served = Net()


@scenario
def training(logdir):
    def train(profiled):
        torch.manual_seed(0)
        random.seed(0)
        model, loss, profile = Net(), nn.CrossEntropyLoss(), None
        optimizer = torch.optim.Adam(model.parameters(), 0.1)
        for step in range(3):
            loss(model(X), Y).backward()
            if profiled and step == 1:
                profile = bench.profile_model(
                    model, X, loss=loss, optimizer=optimizer, logdir=logdir, **QUICK
                )
            optimizer.step()
            optimizer.zero_grad()
        state = [model(X), torch.tensor(model.calls), *copy.deepcopy(model.state_dict()).values()]
        return profile, state

    (_, plain), (profile, after) = train(False), train(True)
    return summarised(profile) | {"identical": all(map(torch.equal, plain, after))}


@scenario
def profiled(logdir):
    model = Net()
    with opclock.Writer(logdir, steps=0) as writer, writer.step(0):
        model(X).sum().backward()


@scenario
def real_inputs(logdir):
    class Doubling(nn.Module):
        def forward(self, x):
            given.add(x.sum().item())
            return x.mul_(2)

    given, ones = set(), torch.ones(4)
    bench.profile_model(nn.Sequential(Doubling(), Doubling()), ones, **QUICK)
    return {"given": sorted(given), "inputs": ones.tolist()}


@scenario
def dependent_layer(logdir):
    class Needy(nn.Module):
        def forward(self, x):
            return x * lent.pop()

    class Lender(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.needy = nn.Linear(2, 2), Needy()

        def forward(self, x, *, scale):
            lent.append(scale)
            return self.needy(self.first(x))

    lent = []
    return summarised(bench.profile_model(Lender(), {"x": torch.ones(1, 2), "scale": 2}, **QUICK))


@scenario
def attention(logdir):
    model = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    profile = bench.profile_model(model, torch.ones(1, 4, 8), training=False, **QUICK)
    return summarised(profile) | {"training": model.training}


@scenario
def swept(logdir):
    inputs = [torch.ones(size, 3, 8, 8) for size in (2, 4)]
    table = bench.sweep(Net(), inputs, only="conv", logdir=logdir, **QUICK)
    return [[it["part"], it["name"], it["phase"], it["case"]] for it in table.rows()]


@scenario
def from_the_command_line(logdir):
    return command("__main__:served", "--shape=2x3x8x8", "--inference")


@scenario
def decorated(logdir):
    @bench.profiled(logdir=logdir)
    def step(x):
        loss = (x @ weight).relu().sum()
        loss.backward()
        return loss.item()

    weight = torch.ones(64, 64, requires_grad=True)
    step(torch.ones(256, 64))
    result, profile = step(torch.ones(256, 64))
    product = next(it for it in profile.ops if it["name"] == "aten::mm")
    return {"result": result, "product": product, "peak": profile.peak_memory_bytes}
