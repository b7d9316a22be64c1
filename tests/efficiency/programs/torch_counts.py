"""Records each model once, and returns what PyTorch's own counter says of it."""

import torch
from scenarios import scenario
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from torch.utils import flop_counter

aten = torch.ops.aten
torch.set_num_threads(1)


def counted(logdir, step):
    # The counter knows the GPU's fused attention, but not the CPU's.
    fused = {
        aten._scaled_dot_product_flash_attention_for_cpu: lambda q, k, v, *_, **__: (
            flop_counter.sdpa_flop_count(q, k, v)
        ),
        aten._scaled_dot_product_flash_attention_for_cpu_backward: lambda g, q, k, v, *_, **__: (
            flop_counter.sdpa_backward_flop_count(g, q, k, v)
        ),
    }
    with flop_counter.FlopCounterMode(display=False, custom_mapping=fused) as counter:
        step()
    with torch.profiler.profile(record_shapes=True) as profile:
        step()
    logdir.mkdir()
    profile.export_chrome_trace(str(logdir / "trace.json"))
    return {str(op): flops for op, flops in counter.get_flop_counts()["Global"].items()}


def training(model, data):
    optimizer = torch.optim.Adam(model.parameters())

    def step():
        optimizer.zero_grad()
        model(data).square().mean().backward()
        optimizer.step()

    return step


@scenario
def cnn(logdir):
    model = nn.Sequential(
        nn.Conv2d(3, 16, 5, stride=2, padding=2),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 24, (3, 1), dilation=2),
        nn.MaxPool2d(2),
        nn.ConvTranspose2d(24, 8, 3, stride=2, output_padding=1),
        nn.Flatten(2),
        nn.Conv1d(8, 4, 3, stride=3),
        nn.AdaptiveAvgPool1d(8),
        nn.Flatten(),
        nn.Linear(32, 10),
    )
    return counted(logdir, training(model, torch.randn(4, 3, 32, 32)))


@scenario
def grouped(logdir):
    return counted(logdir, training(nn.Conv2d(16, 32, 3, groups=4), torch.randn(2, 16, 10, 10)))


def transformer():
    layer = nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True)
    model = nn.Sequential(nn.Embedding(50, 64), nn.TransformerEncoder(layer, 2), nn.Linear(64, 50))
    return training(model, torch.randint(50, (2, 24)))


@scenario
def fused_transformer(logdir):
    return counted(logdir, transformer())


@scenario
def plain_transformer(logdir):
    with sdpa_kernel(SDPBackend.MATH):
        return counted(logdir, transformer())


@scenario
def causal_grouped_query(logdir):
    query = torch.randn(2, 8, 32, 16, requires_grad=True)
    key = torch.randn(2, 2, 32, 16, requires_grad=True)

    def step():
        attended = scaled_dot_product_attention(query, key, key, is_causal=True, enable_gqa=True)
        attended.sum().backward()

    return counted(logdir, step)


@scenario
def signatures(logdir):
    from opclock.readers.pytorch.matrix_work import SIGNATURES

    return {
        name: [argument.name for argument in getattr(aten, name).default._schema.arguments]
        for name in SIGNATURES
    }
