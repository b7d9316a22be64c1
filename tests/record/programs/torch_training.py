"""Evaluates first, then trains with accumulated gradients, two optimizers and a loader."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
model = nn.ModuleDict(
    {"encoder": nn.Sequential(nn.Linear(8, 16), nn.Dropout(0.2)), "head": nn.Linear(16, 1)}
)
data = TensorDataset(torch.randn(160, 8), torch.randn(160, 1))
model.eval()
with torch.no_grad():
    for row in data.tensors[0][:20]:
        model.encoder(row)

model.train()
optimizers = [
    torch.optim.Adam(model.encoder.parameters()),
    torch.optim.SGD(model.head.parameters()),
]
for batch, (inputs, targets) in enumerate(DataLoader(data, 4, shuffle=True, num_workers=1)):
    loss = nn.MSELoss()(model.head(model.encoder(inputs)), targets)
    loss.backward()
    print(loss.item())
    if batch % 2:
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
