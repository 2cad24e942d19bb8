"""`FeatureScaler` in scikit-learn's checks, pipelines and searches."""

import inspect

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks

import fastnorm
import sklearn
from fastnorm._methods import METHODS
from fastnorm.preprocessing import FeatureScaler

from .. import twin
from ..helpers import modules_named
from ..sources.test_contract import METHODS as OPTIONS
from ..wine import uses_process_pool


@pytest.fixture
def sales(rng):
    store = rng.choice(["north", "south", "west"], 150)
    columns = {"sold": rng.lognormal(size=150) * np.where(store == "west", 100, 1), "store": store}
    return pd.DataFrame(columns | {"price": rng.normal(9, 2, 150)}, rng.permutation(150) + 1000)


class ByStore(TransformerMixin, BaseEstimator):
    """The same in pandas."""

    def fit(self, X, y=None):
        self.groups_ = X.groupby("store")
        return self

    def transform(self, X):
        mean, std = (
            each.loc[X["store"]] for each in (self.groups_.mean(), self.groups_.std(ddof=0))
        )
        return (X[["sold", "price"]].to_numpy() - mean.to_numpy()) / std.to_numpy()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("how", [{}, *OPTIONS[1:]], ids=str)
def test_check_estimator(how):
    """Percentiles take no weights, and the checks have no tag for that."""
    results = estimator_checks.check_estimator(FeatureScaler(**how), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    if twin.by_quantiles(**{"method": "standard"} | how):
        failed = {name for name in failed if "sample_weight" not in name}
    assert len(results) > 40 and not failed


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
def test_the_checks_of_names_and_output(check):
    getattr(estimator_checks, check)("FeatureScaler", FeatureScaler())


def test_every_option_of_fit_is_a_parameter():
    options = {name for method in METHODS.values() for name in method.option_names()}
    assert set(FeatureScaler().get_params()) == options | {"method", "by", "unseen"}
    for name in ("fit", "transform", "inverse_transform", "get_feature_names_out"):
        assert "Parameters\n---" in inspect.getdoc(getattr(FeatureScaler, name))


@pytest.mark.parametrize("how", OPTIONS, ids=str)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_against_the_twin(rng, how, dtype):
    X = rng.lognormal(size=(90, 3)).astype(dtype)
    X[::9, 1] = np.nan
    expected = twin.fit_and_transform(X, 0, **how)[0]
    for data in (X, pd.DataFrame(X), pd.DataFrame(X, columns=list("abc")), pl.DataFrame(X)):
        found = FeatureScaler().set_params(**how).fit_transform(data)
        assert type(found) is np.ndarray and found.dtype == dtype and found.flags.writeable
        assert_allclose(found, expected, atol=100 * np.finfo(dtype).eps)


def test_groups_in_any_container(sales):
    expected = ByStore().fit_transform(sales)
    for data, by in [
        (sales, "store"),
        (sales, ["store"]),
        (sales, -2),
        (sales.convert_dtypes(), "store"),
        (sales.set_index("store"), "store"),
        (sales.set_axis(range(3), axis=1), 1),
        (pl.from_pandas(sales), "store"),
        (sales.to_numpy(), 1),
        (sales.to_numpy().tolist(), [1]),
        (sales.assign(store=sales["store"].factorize()[0], more=0).to_numpy(), [3, 1]),
    ]:
        step = FeatureScaler(by=by)
        assert_allclose(step.fit_transform(data), expected, atol=1e-13)
        assert len(step.get_feature_names_out()) == 2 and len(step.scaler_) == 3


def test_output_as_a_frame_and_its_inverse(sales):
    step = FeatureScaler("mad", by="store").set_output(transform="pandas")
    Z = step.fit_transform(sales)
    assert list(Z) == ["sold", "price"] and Z.index.equals(sales.index)
    assert_allclose(step.inverse_transform(Z.join(sales["store"])), sales[["sold", "price"]])
    with pytest.raises(ValueError, match="missing column 'store'"):
        step.inverse_transform(Z)
    with pytest.raises(ValueError, match="needs each example's group"):
        step.inverse_transform(Z.to_numpy())
    row = step.scaler_.transform(sales.iloc[0].to_dict())
    assert [row["sold"], row["price"]] == Z.iloc[0].tolist()


def test_each_fold_is_fitted_on_its_own(sales, rng):
    y = sales["price"] + rng.normal(size=150)
    found, expected = (
        cross_val_score(make_pipeline(step, Ridge()), sales, y)
        for step in (FeatureScaler(by="store"), ByStore())
    )
    assert_allclose(found, expected)
    target = TransformedTargetRegressor(Ridge(1e-9), transformer=FeatureScaler("mad"))
    assert_allclose(
        target.fit(sales[["price"]], 3 * sales["price"]).predict(sales[["price"]][:1]),
        3 * sales["price"][:1],
    )


@uses_process_pool
def test_a_search_in_two_processes_and_joblib(sales, rng, tmp_path):
    y = sales["price"] + rng.normal(size=150)
    steps = [("scale", FeatureScaler(by="store"), list(sales)), ("hot", OneHotEncoder(), ["store"])]
    grid = [
        {"columntransformer__scale__method": ["mad", "minmax"]},
        {"columntransformer__scale__winsorize": [None, (5, 95)]},
    ]
    search = GridSearchCV(
        make_pipeline(ColumnTransformer(steps), Ridge()), grid, error_score="raise"
    )
    scores = clone(search).fit(sales, y).cv_results_["mean_test_score"]
    search.set_params(n_jobs=2).fit(sales, y)
    assert_allclose(search.cv_results_["mean_test_score"], scores)
    assert len(set(scores)) == 4
    joblib.dump(search, tmp_path / "model")
    assert_array_equal(joblib.load(tmp_path / "model").predict(sales), search.predict(sales))
    assert modules_named(search) == {"fastnorm", "fastnorm.preprocessing"}


def test_weights_go_by_position_and_are_routed(sales, rng):
    X, weights = sales[["sold", "price"]], pd.Series(rng.random(150))
    with sklearn.config_context(enable_metadata_routing=True):
        step = FeatureScaler().set_fit_request(sample_weight=True)
        model = make_pipeline(step, Ridge().set_fit_request(sample_weight=False))
        model.fit(X, X["sold"], sample_weight=weights)
    assert_allclose(model[0].scaler_.center, np.average(X, 0, weights))


def test_unseen_groups_masks_and_sparse_data(sales):
    step, later = FeatureScaler(by="store").fit(sales), sales.assign(store="east")
    with pytest.raises(ValueError, match="'east' was not seen"):
        step.transform(later)
    expected = fastnorm.standardize(sales[["sold", "price"]])
    assert_allclose(step.set_params(unseen="pooled").transform(later), expected, atol=1e-14)
    masked = np.ma.masked_equal([[1], [-999], [3]], -999)
    assert_array_equal(FeatureScaler().fit_transform(masked), [[-1], [np.nan], [1]])
    found = FeatureScaler("maxabs").fit_transform(sparse.csr_array([[0, 4], [2, -8]]))
    assert found.toarray().tolist() == [[0, 0.5], [1, -1]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": "shop"}, "missing column 'shop'"),
        ({"by": 3}, "positions below 3"),
        ({"by": "store", "unseen": "pool"}, "unseen must be"),
        ({"by": "store", "method": "mad", "winsorize": (1, 99)}, "option of 'standard'"),
        ({"by": None}, "'store' is not numeric"),
        ({"by": np.arange(150) % 2}, "Any labels must be a column of X"),
    ],
)
def test_a_refused_fit_leaves_it_unfitted(sales, options, words):
    step = FeatureScaler(by="store").fit(sales)
    with pytest.raises((TypeError, ValueError), match=words):
        step.set_params(**options).fit(sales)
    with pytest.raises(NotFittedError):
        step.transform(sales)


def test_a_position_that_is_another_columns_label():
    with pytest.raises(ValueError, match="ambiguous"):
        FeatureScaler(by=0).fit(pd.DataFrame({1: [1, 2], 0: [3, 4]}))
