"""Alcohol against malic acid in the Wine data, on three scales."""

import matplotlib.pyplot as plt
from figures import save
from sklearn.datasets import load_wine

import fastnorm

wine = load_wine()
X = wine.data[:, :2]
scales = {"input": X, "standardized": fastnorm.standardize(X), "min-max": fastnorm.minmax_scale(X)}

figure, panels = plt.subplot_mosaic(
    [["all"] * 3, list(scales)], figsize=(10, 7), layout="constrained"
)
for (name, points), colour in zip(scales.items(), ("C7", "C4", "C9"), strict=True):
    found = fastnorm.stats(points)
    print(f"{name:13} alcohol: mean {found.mean[0]:5.2f}, std {found.std()[0]:.2f}")
    panels["all"].scatter(*points.T, s=12, color=colour, alpha=0.7, label=name)
    for cultivar in range(3):
        label = f"class {cultivar + 1}"
        panels[name].scatter(*points[wine.target == cultivar].T, s=12, alpha=0.7, label=label)
    panels[name].set(title=name, xlabel="alcohol")
panels["all"].set(
    title="Scaling moves and stretches the points", xlabel="alcohol", ylabel="malic acid"
)
panels["all"].legend(loc="upper center")
panels["input"].set_ylabel("malic acid")
panels["min-max"].legend(fontsize=8, loc="upper left")
save(figure, "wine-scales")
