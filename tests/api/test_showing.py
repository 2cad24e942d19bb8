"""`to_frame`, `repr`, the table in a notebook, and each class's own `load`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import RobustScaler

import fastnorm


@pytest.fixture
def sales(rng):
    keys = {"store": rng.choice(["b", "a"], 60), "year": rng.integers(2020, 2023, 60)}
    return pd.DataFrame(keys | {"sold": rng.normal(9, 2, 60), "price": rng.normal(50, 5, 60)})


def test_a_scaler_as_a_frame(sales):
    values = sales[["sold", "price"]]
    table = fastnorm.fit(values, winsorize=(5, 95)).to_frame()
    low, high = values.quantile(0.05), values.quantile(0.95)
    clipped = values.clip(low, high, axis=1)
    expected = {"center": clipped.mean(), "scale": clipped.std(ddof=0), "constant": False}
    expected = pd.DataFrame(expected | {"low": low, "high": high}).rename_axis("feature")
    pd.testing.assert_frame_equal(table, expected)
    table.iloc[0, 0] = 0  # It is the user's own copy.


@pytest.mark.parametrize("by", [["store"], ["year", "store"]], ids=str)
def test_groups_as_a_frame(sales, by):
    long = sales.melt(by, ["sold", "price"], "feature").groupby([*by, "feature"])["value"]
    grouped = fastnorm.fit(sales, by=by, columns=["sold", "price"]).to_frame()
    total = fastnorm.stats(sales, by=by, columns=["sold", "price"]).to_frame().sort_index()
    assert grouped.index.names == total.index.names == [*by, "feature"]
    assert list(total.index) == list(long.mean().index)
    assert_allclose(grouped.sort_index()[["center", "scale"]].T, [long.mean(), long.std(ddof=0)])
    assert_allclose(
        total[["count", "mean", "min", "max"]], long.agg(["count", "mean", "min", "max"])
    )
    assert_allclose(total["std"], long.std(ddof=0))


def test_features_without_names_and_with_coordinates(rng):
    X = rng.normal(size=(5, 2, 3))
    assert_allclose(fastnorm.fit(X).to_frame()["center"].unstack(), X.mean(0))
    assert fastnorm.stats(X, axis=None).to_frame()["count"].to_dict() == {0: 30}
    by = [2**60 + 1] * 3 + [None] * 2
    assert fastnorm.fit(X[:, 0, 0], by=by).to_frame().index[0] == (2**60 + 1, 0)
    heat = xr.DataArray(X, {"city": ["Rome", "Oslo"]}, ("time", "city", "depth"))
    found = fastnorm.fit(heat, dim="time").to_frame()["center"]
    expected = heat.mean("time").to_series()
    assert (found.index.names, list(found.index)) == (["city", "depth"], list(expected.index))
    assert_allclose(found, expected)
    empty = fastnorm.stats(pd.DataFrame({"a": [], "b": [], "x": []}), by=["a", "b"])
    assert empty.to_frame().shape == (0, 7) and "<tbody></tbody>" in empty._repr_html_()


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"ddof": 0.0}, "'standard'"),
        ({"winsorize": np.array([1, 99.5]), "clip": 3}, "'standard', winsorize=(1, 99.5), clip=3"),
        ({"ddof": np.int8(1), "center": np.False_}, "'standard', ddof=1, center=False"),
        ({"method": "minmax", "clip": True}, "'minmax', feature_range=(0, 1), clip=True"),
        ({"method": "mad", "unit_variance": False}, "'mad', unit_variance=False"),
        ({"method": "robust", "quantile_range": [10, 90]}, "'robust', quantile_range=(10, 90)"),
    ],
)
def test_repr_shows_the_options_and_they_are_saved(sales, tmp_path, options, shown):
    grouped = fastnorm.fit(sales, by="store", columns=["sold"], **options)
    expected = (
        f"<fastnorm.GroupedScaler {shown}: 2 groups by store of 1 feature along axis 0 (sold)>"
    )
    assert repr(grouped) == repr(pickle.loads(pickle.dumps(grouped))) == expected
    for name in ("scaler.json", "scaler.npz"):
        grouped.save(tmp_path / name)
        assert repr(fastnorm.GroupedScaler.load(tmp_path / name)) == expected
    X = sales[["sold", "price"]].to_numpy()
    plain = [fastnorm.fit(X, **options).select(0), fastnorm.fit_and_transform(X, **options)[1]]
    for scaler in (*plain, grouped["a"], grouped.pooled.with_axis((0, 1))):
        assert repr(scaler).startswith(f"<fastnorm.Scaler {shown}: ")


def test_options_from_an_iterator_and_from_scikit_learn():
    assert "winsorize=(5, 95)" in repr(fastnorm.fit([1, 2], winsorize=map(float, ["5", "95"])))
    original = RobustScaler(with_centering=False, quantile_range=(10, 90)).fit([[1], [2]])
    assert "center=False, quantile_range=(10, 90):" in repr(fastnorm.Scaler.from_sklearn(original))


@pytest.mark.parametrize("options", [[], {"ddof": "1"}, {"a\nb": 1}, {"x": [1]}, {"x": 10**400}])
def test_damaged_options(options):
    with pytest.raises(ValueError, match="'options' must map"):
        fastnorm.from_dict(fastnorm.fit([1, 2]).to_dict() | {"options": options})


@pytest.mark.parametrize("call", [fastnorm.fit, fastnorm.stats])
def test_a_notebook_shows_the_first_rows_and_text_stays_text(call):
    tag = "<script>\n"
    frame = pd.DataFrame({f"by{tag}": [f"{tag}{at // 2:02}" for at in range(60)], tag: range(60)})
    made = call(frame, by=f"by{tag}")
    page = made._repr_html_()
    assert "<script" not in page and "\n" not in page + repr(made)
    assert page.count("<tr>") == 11 and "first of 30 rows" in page
    assert "<td>&lt;script&gt;\\n09</td>" in page and "<td>18.5</td>" in page


def test_each_class_loads_only_its_own_files(sales, tmp_path):
    values, path = sales[["sold"]], tmp_path / "saved.json"
    made = [
        call(values, by=by) for call in (fastnorm.fit, fastnorm.stats) for by in (None, sales.year)
    ]
    for saved in made:
        saved.save(path)
        assert_array_equal(type(saved).load(path).to_frame(), saved.to_frame())
        for other in set(map(type, made)) - {type(saved)}:
            with pytest.raises(ValueError, match=f"use fastnorm.{type(saved).__name__}.load"):
                other.load(path)


def test_labels_of_every_kind_stay_themselves():
    def table(labels):
        grouped = fastnorm.fit(pd.DataFrame({"key": labels, "x": [1, 2, 3]}), by="key")
        assert grouped._repr_html_().count("<tr>") == 4
        return grouped.to_frame()["center"]

    assert table([("a", 1), ("a", 2), ("b", 1)])["a", 2, "x"] == 2
    days = table(pd.date_range("2020", periods=3))
    assert days[pd.Timestamp("2020-01-02"), "x"] == days["2020-01-02", "x"] == 2
    large = table(pd.array([2**60 + 1, 2**60 + 2, None]))
    assert large.index.get_level_values("key")[:2].tolist() == [2**60 + 1, 2**60 + 2]
