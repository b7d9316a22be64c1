"""Records PyTorch programs before and after a change, for ``whatif_accuracy.py``."""

import os
import sys
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.profiler import record_function
from torch.utils.data import DataLoader

import opclock

WIDTH, BATCH = 256, 256
PROFILED = range(3, 9)


class Net(nn.Module):  # type: ignore[misc]
    """The cost of ``wide`` is proportional to its hidden size, and nothing else depends on that."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.wide, self.rest = (
            nn.Sequential(nn.Linear(WIDTH, size), nn.ReLU(), nn.Linear(size, WIDTH))
            for size in (hidden, 1024)
        )

    def forward(self, batch: torch.Tensor) -> Any:
        return self.rest(self.wide(batch))


class Batches:
    """Each batch takes time to read, as from a disk, and to decode."""

    def __init__(self, reading_s: float, decodings: int) -> None:
        self.reading_s, self.decodings = reading_s, decodings

    def __len__(self) -> int:
        return PROFILED.stop + 1

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(self.reading_s)
        batch = torch.ones(BATCH, WIDTH)
        for _ in range(self.decodings):
            batch = batch.sort().values
        return batch


def train(
    folder: Path, hidden: int = 2048, reading_s: float = 0, decodings: int = 0, workers: int = 0
) -> None:
    model = Net(hidden)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    loader = DataLoader(Batches(reading_s, decodings), batch_size=None, num_workers=workers)
    with opclock.Writer(folder, steps=PROFILED) as writer:
        for number, batch in enumerate(loader):
            with writer.step(number):
                optimizer.zero_grad()
                model(batch).square().mean().backward()
                optimizer.step()


def train_together(folder: Path, rank: int, extra: tuple[int, int]) -> None:
    """Before each step, each rank multiplies ``extra[rank]`` times, in a region of its own."""
    model = nn.parallel.DistributedDataParallel(Net(256))
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    batch, square = torch.ones(BATCH, WIDTH), torch.ones(384, 384)
    with opclock.Writer(folder, steps=PROFILED) as writer:
        for number in range(PROFILED.stop + 1):
            with writer.step(number):
                with record_function(f"extra{rank}"):
                    for _ in range(extra[rank]):
                        square @ square
                optimizer.zero_grad()
                model(batch).square().mean().backward()
                optimizer.step()


ALONE: dict[str, dict[str, Any]] = {
    "torch": {},
    "torch-half-layer": {"hidden": 1024},
    "torch-double-layer": {"hidden": 4096},
    "loader": {"reading_s": 0.016, "decodings": 12},
    "loader-half": {"reading_s": 0.008, "decodings": 6},
    "loader-workers": {"reading_s": 0.016, "decodings": 12, "workers": 2},
    # So slow that the batches which queue up while the profiler starts are soon used up.
    "starved": {"reading_s": 0.120, "workers": 1},
    "starved-half-layer": {"reading_s": 0.120, "workers": 1, "hidden": 1024},
}
TOGETHER = {
    "gloo": (12, 24),
    "gloo-even": (12, 12),
    "gloo-faster-leader": (6, 24),
    "gloo-faster-straggler": (12, 6),
}


def run_rank(rank: int, folder: Path, rounds: int) -> None:
    dist.init_process_group("gloo", f"file://{folder / 'store'}", rank=rank, world_size=2)
    for number in range(rounds):
        for name, extra in TOGETHER.items():
            train_together(folder / name / str(number), rank, extra)
    dist.destroy_process_group()


def main(folder: Path, rounds: int) -> None:
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    folder.mkdir(parents=True, exist_ok=True)
    torch.multiprocessing.start_processes(run_rank, (folder, rounds), 2, start_method="fork")
    for number in range(rounds):
        for name, settings in ALONE.items():
            train(folder / name / str(number), **settings)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]))
