"""Train with the scaler inside the network, export both to ONNX, and serve raw measurements."""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import onnxruntime
import torch
from figures import save
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import fastnorm

EPOCHS = 40

X, y = load_breast_cancer(return_X_y=True)
parts = train_test_split(np.float32(X), y, test_size=0.25, random_state=0, stratify=y)
X_train, X_test, y_train, y_test = map(torch.from_numpy, parts)
loader = DataLoader(TensorDataset(X_train, y_train), batch_size=32, shuffle=True)

torch.manual_seed(0)
scaler = fastnorm.fit(fastnorm.stats_from_batches(loader, key=0))  # the x of each (x, y)


def train(first_layer: nn.Module) -> tuple[nn.Module, list[float]]:
    torch.manual_seed(0)  # the same weights and batches for both
    model = nn.Sequential(first_layer, nn.Linear(X.shape[1], 16), nn.ReLU(), nn.Linear(16, 2))
    optimizer, loss_of = torch.optim.Adam(model.parameters(), lr=3e-3), nn.CrossEntropyLoss()
    losses = []
    for _ in range(EPOCHS):
        for inputs, targets in loader:
            optimizer.zero_grad()
            loss_of(model(inputs), targets).backward()
            optimizer.step()
        losses.append(loss_of(model(X_train), y_train).item())
    return model.eval(), losses


runs = {"raw inputs": train(nn.Identity()), "standardized": train(scaler.to_torch())}
model = runs["standardized"][0]

with tempfile.TemporaryDirectory() as folder:
    path, any_batch = Path(folder, "model.onnx"), ({0: torch.export.Dim("batch")},)
    torch.onnx.export(
        model, (X_train[:2],), path, input_names=["raw"], dynamic_shapes=any_batch, verbose=False
    )
    served = onnxruntime.InferenceSession(path).run(None, {"raw": X_test.numpy()})[0]
np.testing.assert_allclose(served, model(X_test).detach(), atol=1e-4)
accuracy = np.mean(served.argmax(1) == y_test.numpy())
print(f"ONNX Runtime agrees with PyTorch on {len(served)} raw test cases; accuracy {accuracy:.1%}")

figure, panel = plt.subplots(figsize=(8, 3.6), layout="constrained")
for name, (network, losses) in runs.items():
    right = (network(X_test).argmax(1) == y_test).double().mean()
    panel.semilogy(range(1, EPOCHS + 1), losses, label=f"{name}: test accuracy {right:.1%}")
panel.set(title="One network on the breast-cancer data", xlabel="epoch", ylabel="training loss")
panel.legend()
save(figure, "served-model")
