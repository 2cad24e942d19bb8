"""The main job on real images, which come as uint8: scikit-learn's digits and photos."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastnorm
from sklearn import datasets

pytestmark = pytest.mark.usefixtures("simd")

DIGITS = datasets.load_digits().images.astype("u1")  # 1,797 × 8 × 8
LARGE_DIGITS = np.pad(DIGITS.repeat(3, 1).repeat(3, 2), [(0, 0), (2, 2), (2, 2)])  # 28 × 28
PHOTOS = np.stack(datasets.load_sample_images().images)  # 2 × 427 × 640 × 3
PLANES = np.ascontiguousarray(PHOTOS.transpose(0, 3, 1, 2))
PATCHES = np.ascontiguousarray(PLANES[:, :, :416].reshape(2, 3, 13, 32, 20, 32).swapaxes(3, 4))
CASES = {
    "each digit": (DIGITS, (1, 2)),
    "each large digit": (LARGE_DIGITS, (1, 2)),
    "each pixel of the digits": (DIGITS, 0),
    "all digits": (LARGE_DIGITS, None),
    "each photo": (PHOTOS, (1, 2, 3)),
    "each channel of each photo": (PHOTOS, (1, 2)),
    "each plane": (PLANES, (2, 3)),
    "each patch": (PATCHES, (4, 5)),
    "each channel of the photos": (PHOTOS, (0, 1, 2)),
    "each channel, channels first": (PLANES, (0, 2, 3)),
    "all photos": (PHOTOS, None),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-10), ("f4", 2e-7)])
def test_real_images(case, dtype, tolerance):
    X, axis = CASES[case]
    assert X.dtype == np.uint8
    over = {"axis": axis, "keepdims": True}
    for method, center, spread in [
        ("standard", X.mean(**over), X.std(**over)),
        ("minmax", X.min(**over), np.ptp(X, **over)),
    ]:
        expected = (X - center) / np.where(spread > 0, spread, 1)
        Z, scaler = fastnorm.fit_and_transform(X, axis=axis, method=method, dtype=dtype)
        assert_allclose(Z, expected, tolerance, tolerance)
        assert np.array_equal(scaler.inverse_transform(Z).round(), X)


def test_every_byte():
    Z = fastnorm.standardize(np.arange(256, dtype="u1"))
    assert_allclose(Z, (np.arange(256) - 127.5) / ((256**2 - 1) / 12) ** 0.5, 1e-15)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_pixels(make):
    pixel = DIGITS[:, 4, 4].copy()
    Z = fastnorm.standardize(make({"pixel": pixel}))
    assert_allclose(np.asarray(Z["pixel"]), (pixel - pixel.mean()) / pixel.std(), 1e-12)
