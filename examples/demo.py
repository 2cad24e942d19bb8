"""fastnorm on real data: a small table, then 200 MB of pixels."""

import time
import tracemalloc
from collections.abc import Callable

import numpy as np
from sklearn.datasets import load_sample_images, load_wine
from sklearn.model_selection import train_test_split

import fastnorm

CHANNELS = (0, 1, 2)  # the example axes of N x H x W x C images


def wine() -> None:
    print("Wine (M. Forina et al., from the UCI Machine Learning Repository)")
    data = load_wine()
    train, test = train_test_split(data.data, test_size=0.3, random_state=12345)
    scaler = fastnorm.fit(train)
    by_rows = scaler.transform(test)
    by_columns = fastnorm.transform_inputs(test.T, fastnorm.fit_normalizer(train.T, epsilon=0))
    np.testing.assert_allclose(by_rows, (test - train.mean(0)) / train.std(0), atol=1e-12)
    np.testing.assert_allclose(by_columns.T, by_rows, atol=1e-12)

    print(f"fitted on {len(train)} wines and applied to the other {len(test)}; the first of them:")
    print(f"{'':12}{'value':>9}{'center':>9}{'scale':>9}{'z, as a row':>14}{'as a column':>14}")
    for i in (0, 1, 4, 12):
        print(
            f"{data.feature_names[i]:12}{test[0, i]:9.2f}{scaler.center[i]:9.2f}"
            f"{scaler.scale[i]:9.2f}{by_rows[0, i]:14.4f}{by_columns[i, 0]:14.4f}"
        )


def pixels() -> None:
    photos = np.stack(load_sample_images().images)
    original = np.tile(photos, (31, 1, 1, 1))
    X = original.astype(np.float32)
    right = (photos - photos.mean(CHANNELS)) / photos.std(CHANNELS)  # float64; tiles are alike
    info = fastnorm.info()
    print("\nPhotos (danielbuechele and vultilion on Flickr, CC BY 2.0), tiled")
    print(f"{X.nbytes / 1e6:.0f} MB of float32 pixels, standardized per colour channel")
    print(f"instruction set: {info['simd']}, threads: {info['threads']}")

    def measure(call: Callable[[], np.ndarray]) -> tuple[float, float, float]:
        X[...] = original
        tracemalloc.start()  # sees all that NumPy allocates, and fastnorm allocates through it
        start = time.perf_counter()
        Z = call()
        seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return seconds, peak, max(abs(pair - right).max() for pair in np.split(Z, 31))

    calls = {
        "fastnorm, in place": lambda: fastnorm.standardize(X, axis=CHANNELS, out=X),
        "NumPy": lambda: (X - X.mean(CHANNELS)) / (X.std(CHANNELS) + 1e-8),
    }
    rounds = [[measure(call) for call in calls.values()] for _ in range(3)]
    ours, theirs = np.median(rounds, axis=0)
    print(f"{'':20}{'time':>10}{'extra memory':>16}{'largest error':>16}")
    for name, (seconds, peak, error) in zip(calls, (ours, theirs), strict=True):
        print(f"{name:20}{1e3 * seconds:7.1f} ms{peak / 1e6:13.1f} MB{error:16.1e}")
    np.testing.assert_array_less(ours[2], 3e-7, "fastnorm's result is wrong")
    print(f"fastnorm's result is right to float32 rounding, and {theirs[0] / ours[0]:.0f}× as fast")


if __name__ == "__main__":
    wine()
    pixels()
