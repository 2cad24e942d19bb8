import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastnorm

xr = pytest.importorskip("xarray")


@pytest.fixture
def grid(rng):
    coords = {"time": pd.date_range("2020", periods=9), "lat": [0.0, 30, 60], "lon": list("abc")}
    values = rng.normal(280, 5, (9, 3, 3))
    values[2, 1, 1] = np.nan
    return xr.DataArray(values, coords, name="t2m", attrs={"units": "K", "source": "model"})


@pytest.mark.parametrize("dim", ["time", ("lon", "lat"), ("lat",), ("time", "lat", "lon")])
@pytest.mark.parametrize("lazy", [False, True])
def test_matched_by_names_and_labels(grid, dim, lazy, tmp_path):
    expected = (grid - grid.mean(dim)) / grid.std(dim)
    data = grid.chunk(time=4, lat=2) if lazy else grid
    Z, scaler = fastnorm.fit_and_transform(data, dim=dim)
    assert (Z.name, Z.attrs, Z.chunks) == ("t2m", {"source": "model"}, data.chunks)
    assert grid.attrs["units"] == "K"
    xr.testing.assert_allclose(Z, expected)
    scaler.save(tmp_path / "grid.json")
    for found in (fastnorm.load(tmp_path / "grid.json"), pickle.loads(pickle.dumps(scaler))):
        for change in (
            lambda X: X.transpose("time", "lon", "lat"),
            lambda X: X.isel(lat=[2, 0], time=slice(None, None, -1)).T,
            lambda X: X.isel(time=3),
            lambda X: X.sel(lon="b"),
        ):
            xr.testing.assert_allclose(found.transform(change(data)), change(expected))
    xr.testing.assert_allclose(scaler.inverse_transform(Z.T), grid.T)


def test_weights_are_broadcast_by_name(grid):
    weights, dim = np.cos(np.deg2rad(grid.lat)), ("lon", "lat")
    found = fastnorm.stats(grid, dim=dim, weights=weights[::-1])
    assert_allclose(found.mean, grid.weighted(weights).mean(dim))
    assert_allclose(found.std(), grid.weighted(weights).std(dim))
    with pytest.raises(ValueError, match="weights lacks.*label 60"):
        fastnorm.stats(grid, dim=dim, weights=weights[:2])
    with pytest.raises(ValueError, match="'lat', but can only lie along 'time'"):
        fastnorm.stats(grid, dim="time", weights=weights)


def test_statistics_merge_by_label(grid):
    first, second = grid[:4], grid[4:, ::-1, [1, 2, 0]].T
    total = fastnorm.stats(first, dim="time")
    for found in (
        total + fastnorm.stats(second, dim="time"),
        total.updated(second),
        fastnorm.stats_from_batches([first, second], dim="time"),
    ):
        assert_allclose(found.mean, grid.mean("time"))
        xr.testing.assert_allclose(
            fastnorm.fit(found).transform(grid.T), fastnorm.standardize(grid, dim="time").T
        )
    assert not fastnorm.report(first.T, reference=total).mean_shift.round(9).any()


@pytest.mark.parametrize("method", ["standard", "robust"])
def test_a_packed_netcdf_file_in_chunks(grid, tmp_path, method):
    with warnings.catch_warnings(action="ignore"):
        pytest.importorskip("netCDF4")
        packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280, "_FillValue": -32000}
        grid.to_netcdf(tmp_path / "in.nc", encoding={"t2m": packing})
    with xr.open_dataarray(tmp_path / "in.nc", chunks={"time": 4}) as X:
        Z, _ = fastnorm.fit_and_transform(X, dim="time", method=method)
        assert Z.chunks == X.chunks and not Z.encoding
        with warnings.catch_warnings(action="ignore"):
            Z.to_netcdf(tmp_path / "out.nc")
        expected, _ = fastnorm.fit_and_transform(X.values, method=method)
    assert_allclose(xr.load_dataarray(tmp_path / "out.nc"), expected, atol=1e-12)


@pytest.mark.parametrize("axis", [0, 1, (0, 2), None])
def test_axis_picks_the_dimension(grid, axis):
    dim = ... if axis is None else [grid.dims[at] for at in np.atleast_1d(axis)]
    Z, scaler = fastnorm.fit_and_transform(grid, axis=axis)
    xr.testing.assert_identical(Z, fastnorm.standardize(grid, dim=dim))
    turned = grid[::-1, ::-1, ::-1].transpose()
    xr.testing.assert_identical(scaler.transform(turned), Z[::-1, ::-1, ::-1].transpose())
    assert scaler.axis == axis
    np.testing.assert_array_equal(scaler.transform(grid.values), Z.values)


def test_refusals(grid):
    scaler = fastnorm.fit(grid, dim="time")
    for call, error, cause in [
        (lambda: fastnorm.fit(grid, dim="depth"), ValueError, "unknown dimension 'depth'"),
        (lambda: fastnorm.fit(grid, dim="time", axis=1), ValueError, "only one"),
        (lambda: fastnorm.fit(grid.values, dim="time"), TypeError, "DataArray"),
        (lambda: fastnorm.fit(grid.to_dataset(), dim="time"), TypeError, "Dataset.*one variable"),
        (lambda: scaler.transform(grid.rename(lon="x")), ValueError, "unknown dimension 'x'"),
        (lambda: scaler.transform(grid.mean("lon")), ValueError, "missing dimension 'lon'"),
        (lambda: scaler.transform(grid.assign_coords(lat=[0, 30, 45])), ValueError, "45.*'lat'"),
        (lambda: scaler.transform(grid.drop_vars("lat")[:, :2]), ValueError, "'lat' has length 2"),
    ]:
        with pytest.raises(error, match=cause):
            call()
