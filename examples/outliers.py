"""Every method on one feature that has outliers: the area error of the breast-cancer data."""

import matplotlib.pyplot as plt
import numpy as np
from figures import save
from sklearn.datasets import load_breast_cancer

import fastnorm

x = load_breast_cancer(as_frame=True).data["area error"].to_numpy()
FITS = {
    '"standard"': {"method": "standard"},
    '"standard", winsorize=(1, 99)': {"winsorize": (1, 99)},
    '"minmax"': {"method": "minmax"},
    '"minmax", quantile_range=(1, 99)': {"method": "minmax", "quantile_range": (1, 99)},
    '"maxabs"': {"method": "maxabs"},
    '"robust"': {"method": "robust"},
    '"mad"': {"method": "mad"},
}
scaled = {name: fastnorm.fit_and_transform(x, **options)[0] for name, options in FITS.items()}

figure, panels = plt.subplots(1, 2, figsize=(11, 4.5), sharey=True, layout="constrained")
jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
for row, (name, z) in enumerate(scaled.items()):
    low, high, largest = fastnorm.percentiles(z, [25, 75, 100])
    print(f"{name:33} the middle half spans {high - low:.2f}; the largest is {largest:.1f}")
    for panel in panels:
        panel.scatter(z, row + jitter, s=6, alpha=0.5, color=f"C{row}")
        panel.barh(row, high - low, 0.7, low, fill=False, linewidth=1)
panels[0].set_yticks(range(len(scaled)), scaled)
panels[0].invert_yaxis()
panels[0].set(title="All 569 values", xlabel="scaled area error")
panels[1].set(title="Close up; a box holds the middle half", xlabel="scaled area error")
panels[1].set_xlim(-1.5, 2)
save(figure, "outliers")
