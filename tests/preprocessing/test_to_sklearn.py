"""`to_sklearn`, whose results must load and predict where fastnorm cannot be imported."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import BaggingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import fastnorm
import sklearn
from fastnorm import preprocessing
from fastnorm.preprocessing import to_sklearn

from ..helpers import modules_named, run_python


def drop_ins():
    return [
        preprocessing.StandardScaler(),
        preprocessing.MinMaxScaler((-1, 2), clip=True),
        preprocessing.MaxAbsScaler(),
        preprocessing.RobustScaler(),
        preprocessing.PowerTransformer(),
        preprocessing.PowerTransformer(standardize=False),
        preprocessing.QuantileTransformer(n_quantiles=50),
        preprocessing.QuantileTransformer(n_quantiles=50, output_distribution="normal"),
        preprocessing.Normalizer(),
    ]


def test_a_nested_model_loads_without_fastnorm(tmp_path):
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    columns = make_column_transformer(
        (make_union(*drop_ins()), ["age", "bmi", "bp"]),
        (FunctionTransformer(preprocessing.normalize), ["s1", "s2"]),
        (FrozenEstimator(preprocessing.RobustScaler().fit(X[["s3"]])), ["s3"]),
        remainder=preprocessing.MinMaxScaler(),
    )
    bagged = BaggingRegressor(
        make_pipeline(preprocessing.MaxAbsScaler(), Ridge()), 2, random_state=0
    )
    target = TransformedTargetRegressor(
        bagged, transformer=preprocessing.PowerTransformer("box-cox")
    )
    pipeline = Pipeline([("columns", columns), ("scale", "passthrough"), ("model", target)])
    grid = {"scale": [preprocessing.StandardScaler(), preprocessing.RobustScaler()]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    before, expected = pickle.dumps(search), search.predict(X)

    (tmp_path / "model").write_bytes(pickle.dumps((to_sklearn(search), X, y)))
    code = f"""
        import pickle, sys, warnings
        sys.modules["fastnorm"] = None
        with open({str(tmp_path / "model")!r}, "rb") as file:
            with warnings.catch_warnings(action="error", category=UserWarning):
                search, X, y = pickle.load(file)
        print(*search.predict(X))
        search.fit(X, y)
    """
    assert_allclose(np.array(run_python(code).split(), float), expected, 1e-8)
    assert modules_named(search) and len(pickle.dumps(search)) == len(before)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("ours", drop_ins(), ids=repr)
def test_each_drop_in_on_real_data(ours, dtype):
    X = load_breast_cancer(as_frame=True).data.assign(flat=3).astype(dtype)
    X = X if isinstance(ours, preprocessing.Normalizer) else X.mask(np.eye(*X.shape) > 0)
    assert type(to_sklearn(sklearn.clone(ours))) is ours._sklearn_class
    theirs = to_sklearn(ours.set_output(transform="pandas").fit(X))
    assert type(theirs) is ours._sklearn_class and theirs.get_params() == ours.get_params()
    assert b"fastnorm" not in pickle.dumps(theirs) and not hasattr(theirs, "_data_type")
    tolerance = 1e-3 if dtype == "f4" else 1e-8
    pd.testing.assert_frame_equal(theirs.transform(X), ours.transform(X), atol=tolerance)


def test_shared_steps_stay_shared_and_your_functions_stay_yours():
    step, own = preprocessing.StandardScaler().fit([[1], [3]]), FunctionTransformer(lambda X: X)
    first, second, third = to_sklearn([step, step, own])
    assert first is second and third.func is own.func and third is not own
    assert not np.shares_memory(first.mean_, step.mean_)


class OwnScaler(preprocessing.StandardScaler):
    pass


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (preprocessing.FeatureScaler(), "FeatureScaler"),
        (OwnScaler(), "OwnScaler"),
        (FunctionTransformer(fastnorm.fit([1, 2]).transform), "Scaler"),
        (FunctionTransformer(fastnorm.minmax_scale), "minmax_scale"),
        (FunctionTransformer(preprocessing.power_transform), "power_transform"),
        (FunctionTransformer(preprocessing.scale), "scale"),
    ],
)
def test_what_needs_fastnorm_is_refused_by_name(step, name):
    with pytest.raises(TypeError, match=f"holds {name},"):
        to_sklearn(make_pipeline(make_union(step), Ridge()))


@pytest.mark.parametrize(
    ("ours", "values"),
    [
        (preprocessing.StandardScaler(), np.float32([1e8, 1e8 + 8] * 5)),
        (preprocessing.MinMaxScaler(), np.float32([1e8, 1e8 + 24, 1e8 + 56])),
        (
            preprocessing.QuantileTransformer(n_quantiles=9, output_distribution="normal"),
            np.arange(9) * 1e-9,
        ),
    ],
    ids=["standard", "minmax", "quantile"],
)
def test_it_refuses_just_where_the_results_would_differ(ours, values):
    X = pd.DataFrame({"plain": np.arange(len(values), dtype=values.dtype), "odd": values})
    theirs = object.__new__(ours._sklearn_class)
    vars(theirs).update(vars(ours.fit(X)))
    if np.allclose(theirs.transform(X), ours.transform(X), atol=1e-3):  # as in older versions
        assert_allclose(to_sklearn(ours).transform(X), ours.transform(X), atol=1e-3)
    else:
        with pytest.raises(ValueError, match=f"{type(ours).__name__} would give .* 'odd'"):
            to_sklearn(ours)


@pytest.mark.parametrize(("dtype", "large"), [("f2", 300), ("f4", 3e20), ("f8", 3e200)])
def test_norms_that_would_overflow(dtype, large):
    X = np.array([[3, 4], [large, large]], dtype)
    with pytest.raises(ValueError, match="Normalizer would give"):
        to_sklearn(step := preprocessing.Normalizer().fit(X))
    assert_allclose(to_sklearn(step.fit(X[:1])).transform(X[:1]), [[0.6, 0.8]], 1e-3)
