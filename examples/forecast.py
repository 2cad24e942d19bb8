"""Forecast one column of a scaled table (simulated data), and invert that column alone."""

import matplotlib.pyplot as plt
import numpy as np
from figures import save

import fastnorm

rng, hours = np.random.default_rng(0), np.arange(24 * 30)
temperature = 12 + 7 * np.sin(2 * np.pi * hours / 24) + rng.normal(0, 1, len(hours))
humidity = rng.uniform(0.3, 0.9, len(hours))
demand = (
    5000 - 90 * np.roll(temperature, 1) + 400 * np.roll(humidity, 1) + rng.normal(0, 40, len(hours))
)
table, split = np.column_stack([temperature, humidity, demand]), 24 * 27

scaler = fastnorm.fit(table[:split])  # the past only
Z = scaler.transform(table)
weights = np.linalg.lstsq(Z[: split - 1], Z[1:split, 2], rcond=None)[0]  # one hour ahead
predicted = scaler.select([2]).inverse_transform(Z[split - 1 : -1] @ weights)

error = np.sqrt(np.mean((predicted - demand[split:]) ** 2))
print(title := f"One hour ahead, back in kW: root mean squared error {error:.0f} kW")
figure, panel = plt.subplots(figsize=(9, 3.2), layout="constrained")
panel.plot(hours[split:], demand[split:], ".", label="simulated demand")
panel.plot(hours[split:], predicted, label="forecast")
panel.set(title=title, xlabel="hour", ylabel="kW")
figure.legend(loc="outside right upper")
save(figure, "forecast")
