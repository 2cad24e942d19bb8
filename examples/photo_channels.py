"""One mean and one standard deviation for each colour channel of uint8 photos."""

import matplotlib.pyplot as plt
import numpy as np
from figures import save
from sklearn.datasets import load_sample_images

import fastnorm

photos = np.stack(load_sample_images().images)  # N x H x W x C
scaler = fastnorm.fit(photos, axis=(0, 1, 2))
Z = scaler.transform(photos, dtype=np.float32)
print("means", scaler.center.round(1), "standard deviations", scaler.scale.round(1))

figure, panels = plt.subplots(1, 3, figsize=(11, 3.4), width_ratios=(2, 3, 3), layout="constrained")
panels[0].imshow(np.vstack(photos)[::4, ::4])
panels[0].set_axis_off()
for panel, values, title in [(panels[1], photos, "uint8"), (panels[2], Z, "standardized float32")]:
    for channel, colour in enumerate(("red", "green", "blue")):
        levels, counts = np.unique(values[..., channel], return_counts=True)
        panel.plot(levels, counts.cumsum() / counts.sum(), color=colour, label=colour)
    panel.set(title=title, xlabel="value", ylabel="share of pixels at or below")
panels[1].legend()
save(figure, "photo-channels")
