"""What centring, a change of unit and standardizing do to the covariance of two Wine features."""

import matplotlib.pyplot as plt
import numpy as np
from figures import save
from sklearn.datasets import load_wine

import fastnorm

X = load_wine().data[:, [0, 9]]
versions = {
    "input": X,
    "centred": fastnorm.Scaler(fastnorm.stats(X).mean, 1).transform(X),
    "alcohol in ‰, not %": fastnorm.Scaler(0, [0.1, 1]).transform(X),
    "standardized": fastnorm.standardize(X),
}

covariance = {name: np.cov(points.T, ddof=0)[0, 1] for name, points in versions.items()}
correlation = np.corrcoef(X.T)[0, 1]

figure, panels = plt.subplots(1, 4, figsize=(11, 3.3), layout="constrained")
for panel, (name, points) in zip(panels, versions.items(), strict=True):
    print(f"{name:20} covariance {covariance[name]:.4f}")
    panel.scatter(*points.T, s=8)
    panel.set(title=f"{name}\ncovariance {covariance[name]:.3f}", xlabel="alcohol")
panels[0].set_ylabel("colour intensity")
figure.suptitle(f"The correlation is {correlation:.3f} in every panel")
save(figure, "covariance")
