"""Weekly CO2 at Mauna Loa (Keeling and Whorf), standardized by three kinds of past."""

import matplotlib.pyplot as plt
from figures import save
from statsmodels import datasets

import fastnorm

co2 = datasets.co2.load_pandas().data["co2"]  # some weeks are missing
scores = {
    "All weeks so far": fastnorm.standardize_rolling(co2, None, ddof=1),
    "The last 104 weeks": fastnorm.standardize_rolling(co2, 104, min_periods=52, ddof=1),
    "A half-life of 26 weeks": fastnorm.standardize_ewm(co2, 26, min_periods=52, ddof=1),
}

figure, (top, *panels) = plt.subplots(4, figsize=(9, 6.5), sharex=True, layout="constrained")
top.plot(co2, color="black", linewidth=0.8)
top.set(title="Carbon dioxide at Mauna Loa", ylabel="ppm")
for panel, (title, z) in zip(panels, scores.items(), strict=True):
    print(f"{title}: mean {z.mean():.2f}, from {z.min():.2f} to {z.max():.2f}")
    panel.axhline(0, color="gray", linewidth=0.5)
    panel.plot(z, linewidth=0.8)
    panel.set(title=title, ylabel="z-score", ylim=(-3, 3.2))
save(figure, "windows")
