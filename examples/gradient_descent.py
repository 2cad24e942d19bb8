"""Gradient descent on y = w1 x1 + w2 x2, with x1 in [1, 1000] and x2 in [0, 1]."""

import math

import matplotlib.pyplot as plt
import numpy as np
from figures import save

import fastnorm

TOLERANCE = 1e-3  # converged: this share of the starting distance to the best weights is left

rng = np.random.default_rng(0)
X = np.column_stack([rng.uniform(1, 1000, 200), rng.uniform(0, 1, 200)])
y = X @ [0.004, 3] + rng.normal(0, 0.1, 200)
problems = {"raw": (X, y), "standardized": (fastnorm.standardize(X), y - fastnorm.stats(y).mean)}

results = {}
figure, panels = plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
for panel, (name, (inputs, target)) in zip(panels, problems.items(), strict=True):
    # The cost is half the mean squared error: a bowl whose curvature is this matrix.
    curvature = inputs.T @ inputs / len(inputs)
    best = np.linalg.lstsq(inputs, target, rcond=None)[0]
    (flattest, steepest), directions = np.linalg.eigh(curvature)
    largest_rate = 2 / steepest
    rate = 0.8 * largest_rate

    # Each step shrinks the error along each direction by a fixed factor, so millions of steps
    # need no loop: search for the first one that is close enough.
    factors, start = 1 - rate * np.array([flattest, steepest]), directions.T @ -best
    too_few, steps = 0, 10**9
    while steps - too_few > 1:
        middle = (too_few + steps) // 2
        close = math.hypot(*(start * factors**middle)) <= TOLERANCE * math.hypot(*start)
        too_few, steps = (too_few, middle) if close else (middle, steps)
    results[name] = {"condition": steepest / flattest, "largest_rate": largest_rate}
    results[name] |= {"rate": rate, "steps": steps}

    path = [np.zeros(2)]
    for _ in range(min(steps, 40)):
        path.append(path[-1] - rate * inputs.T @ (inputs @ path[-1] - target) / len(inputs))
    reach = [3.5 * best[0], 1.3 * best[1]] if name == "raw" else [1.3 * max(best)] * 2
    grid = np.stack(
        np.meshgrid(*(np.linspace(b - r, b + r, 300) for b, r in zip(best, reach, strict=True))), -1
    )
    cost = np.einsum("...i,ij,...j", grid - best, curvature, grid - best) / 2
    panel.contour(
        *grid.T.swapaxes(1, 2),
        cost,
        np.geomspace(cost.max() / 300, cost.max(), 9),
        colors="C7",
        linewidths=0.6,
    )
    panel.plot(
        *np.transpose(path), ".-", color="C3", linewidth=1, label=f"first {len(path) - 1} steps"
    )
    panel.plot(*best, "*", color="C0", markersize=13, label="best weights")
    title = (
        f"{name}: condition number {steepest / flattest:.3g}\n"
        f"stable below a rate of {largest_rate:.2g}; {steps:,} steps at {rate:.2g}"
    )
    print(title)
    panel.set(title=title, xlabel="w1", ylabel="w2")
    panel.locator_params(nbins=5)
    panel.legend(loc="upper right")
save(figure, "gradient-descent")
