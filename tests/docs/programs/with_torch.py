import numpy as np
import torch
from examples import run_examples

from docs.manual import WITH_TENSORFLOW, save_onnx_model, to_run


def given():
    model, images = torch.nn.Sequential(torch.nn.Linear(4, 2)), torch.ones(8, 4)
    save_onnx_model("model.onnx")
    return {
        "model": model,
        "images": images,
        "labels": torch.zeros(8, 2),
        "loss": torch.nn.MSELoss(),
        "optimizer": torch.optim.SGD(model.parameters(), 0.1),
        "loader": [images] * 16,
        "train_step": lambda batch: model(batch).sum().backward(),
        "step": lambda: model(images),
        "feeds": [{"x": np.ones((1, 3, 224, 224), np.float32)}] * 2,
    }


run_examples([it for it in to_run("python") if it.page not in WITH_TENSORFLOW], given)
