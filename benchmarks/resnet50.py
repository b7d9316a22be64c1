"""Profiles an untrained ResNet-50 layer by layer, and checks that it is unchanged afterwards.

python benchmarks/resnet50.py keras|torch [LOGDIR]
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from opclock import bench

BATCH = 2
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(1000, size=BATCH)
SetUp = tuple[Any, Any, dict[str, Any], Callable[[], list[Any]]]
"""A model, a batch, how it trains, and a function that reads its outputs and weights."""


def in_keras() -> SetUp:
    import keras

    model = keras.applications.ResNet50(weights=None)
    images = RANDOM.random((BATCH, 224, 224, 3), "float32")
    training = {
        "loss": "sparse_categorical_crossentropy",
        "optimizer": keras.optimizers.SGD(0.01, 0.9),
    }
    return model, images, training, lambda: [model(images).numpy(), *model.get_weights()]


def in_torch() -> SetUp:
    import torch
    from torch import nn

    def normed(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs))

    class Bottleneck(nn.Module):  # type: ignore[misc]
        def __init__(self, inputs: int, width: int, stride: int) -> None:
            super().__init__()
            self.narrow = normed(inputs, width, 1)
            self.middle = normed(width, width, 3, stride)
            self.widen = normed(width, 4 * width, 1)
            self.shortcut = normed(inputs, 4 * width, 1, stride) if inputs != 4 * width else None
            self.relu = nn.ReLU(inplace=True)

        def forward(self, x: Any) -> Any:
            y = self.widen(self.relu(self.middle(self.relu(self.narrow(x)))))
            return self.relu(y + (self.shortcut(x) if self.shortcut else x))

    model, channels = nn.Sequential(), 64
    model.stem = nn.Sequential(normed(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
    for stage, (width, depth) in enumerate([(64, 3), (128, 4), (256, 6), (512, 3)], start=1):
        blocks = [Bottleneck(channels, width, 1 if stage == 1 else 2)]
        channels = 4 * width
        blocks += [Bottleneck(channels, width, 1) for _ in range(depth - 1)]
        model.add_module(f"stage{stage}", nn.Sequential(*blocks))
    model.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))
    assert sum(it.numel() for it in model.parameters()) == 25_557_032
    images = torch.tensor(RANDOM.random((BATCH, 3, 224, 224), "float32"))

    def state() -> list[Any]:
        with torch.no_grad():
            outputs = model.eval()(images)
        return [it.numpy().copy() for it in (outputs, *model.train().state_dict().values())]

    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9)
    return model, images, {"loss": nn.CrossEntropyLoss(), "optimizer": optimizer}, state


def main(framework: str, logdir: str | None = None) -> int:
    model, images, training, state = {"keras": in_keras, "torch": in_torch}[framework]()
    before, began = state(), time.perf_counter()
    profile = bench.profile_model(
        model, images, targets=LABELS, name="ResNet-50", repeat=6, logdir=logdir, **training
    )
    seconds = time.perf_counter() - began
    identical = all(a.tobytes() == b.tobytes() for a, b in zip(before, state(), strict=True))
    timed = sum(bool(it.forward) and not it.reason for it in profile.layers)
    without_backward = [it.name for it in profile.layers if not it.backward]
    print(profile)
    print(f"{timed} of {len(profile.layers)} layers timed, in {seconds:.0f} s")
    print(f"Without a backward pass: {', '.join(without_backward) or 'none'}")
    print(f"Outputs and weights bit-identical afterwards: {identical}")
    return 0 if identical and timed == len(profile.layers) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
