"""The drop-ins beside the real scikit-learn. CI runs this on its oldest and newest versions."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_wine
from sklearn.exceptions import InconsistentVersionWarning, NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from sklearn.utils._test_common.instance_generator import (
    PER_ESTIMATOR_CHECK_PARAMS,
    PER_ESTIMATOR_XFAIL_CHECKS,
)

import fastnorm
import sklearn
from fastnorm import preprocessing as ours
from sklearn import preprocessing as theirs

from .. import strategies
from ..helpers import modules_named, recorded_warnings
from ..wine import uses_process_pool
from .comparing import assert_alike, assert_same_behaviour, flags, outcome, tables, tolerance_for

quantile_ranges = st.sampled_from([(25.0, 75.0), (10, 95), (0.5, 99)])
feature_ranges = st.sampled_from([(0, 1), (-2, 0.3)])
ROBUST = {
    "with_centering": flags,
    "with_scaling": flags,
    "quantile_range": quantile_ranges,
    "unit_variance": flags,
}
CLASSES = {
    "StandardScaler": {"with_mean": flags, "with_std": flags},
    "MinMaxScaler": {"feature_range": feature_ranges, "clip": flags},
    "MaxAbsScaler": {"clip": flags} if hasattr(theirs.MaxAbsScaler(), "clip") else {},
    "RobustScaler": ROBUST,
}
FUNCTIONS = {
    "scale": {"with_mean": flags, "with_std": flags},
    "minmax_scale": {"feature_range": feature_ranges},
    "maxabs_scale": {},
    "robust_scale": ROBUST,
}
OTHER_CLASSES = ["QuantileTransformer", "PowerTransformer", "Normalizer"]
OTHER_FUNCTIONS = ["quantile_transform", "power_transform", "normalize"]
each_class = pytest.mark.parametrize("name", CLASSES)
all_seven = pytest.mark.parametrize("name", [*CLASSES, *OTHER_CLASSES])
pytestmark = pytest.mark.filterwarnings("ignore:n_quantiles")


@each_class
@given(st.data())
def test_classes_behave_as_the_originals(name, data):
    parameters = data.draw(st.fixed_dictionaries(CLASSES[name] | {"copy": flags}))
    a, b = getattr(ours, name)(**parameters), getattr(theirs, name)(**parameters)
    features = data.draw(st.sampled_from([1, 4, 20]))
    train, test = data.draw(tables(features)), data.draw(tables(features))
    tolerance = tolerance_for(train, test)
    if assert_same_behaviour(a.fit, b.fit, train, tolerance):
        assert_same_behaviour(a.transform, b.transform, test, tolerance)
        assert_same_behaviour(a.inverse_transform, b.inverse_transform, test, tolerance)
        for call in ("transform", "inverse_transform"):
            assert_same_behaviour(getattr(a, call), getattr(b, call), lambda: np.eye(7), tolerance)


@pytest.mark.parametrize("name", FUNCTIONS)
@given(st.data())
def test_functions_behave_as_the_originals(name, data):
    choices = FUNCTIONS[name] | {"copy": flags, "axis": st.sampled_from([0, 0, 1, 1, 2])}
    parameters, table = data.draw(st.fixed_dictionaries(choices)), data.draw(tables(5))
    make = (lambda: np.asarray(table())[:, -1]) if data.draw(st.integers(0, 4)) == 3 else table
    calls = [lambda X, m=m: getattr(m, name)(X, **parameters) for m in (ours, theirs)]
    assert_same_behaviour(*calls, make, tolerance_for(make))


@pytest.mark.parametrize("name", ["StandardScaler", "MinMaxScaler", "MaxAbsScaler"])
@given(st.data())
def test_partial_fit_behaves_as_the_original(name, data):
    parameters = data.draw(st.fixed_dictionaries(CLASSES[name]))
    scalers = [getattr(module, name)(**parameters) for module in (ours, theirs)]
    batches = data.draw(st.lists(tables(3, empty_features=False), min_size=2, max_size=3))
    weighted = (
        name == "StandardScaler"
        and (parameters["with_mean"] or parameters["with_std"])
        and data.draw(flags)
    )
    for make in batches:
        extra = {}
        if weighted:
            weights = data.draw(strategies.generators).integers(1, 9, len(make())) / 4
            extra = {"sample_weight": data.draw(st.sampled_from([weights, 2.5]))}
        calls = [lambda X, s=s, extra=extra: s.partial_fit(X, **extra) for s in scalers]
        if not assert_same_behaviour(*calls, make, tolerance_for(*batches)):
            break


@all_seven
def test_check_estimator(name, monkeypatch):
    # scikit-learn lists, by exact class, the parameters that checks need and the checks that fail.
    parameters = PER_ESTIMATOR_CHECK_PARAMS.get(getattr(theirs, name))
    if parameters:
        monkeypatch.setitem(PER_ESTIMATOR_CHECK_PARAMS, getattr(ours, name), parameters)
    fails_too = PER_ESTIMATOR_XFAIL_CHECKS.get(getattr(theirs, name))
    with recorded_warnings():
        estimator_checks.check_estimator(getattr(ours, name)(), expected_failed_checks=fails_too)
        for check in ("dataframe_column_names_consistency", "set_output_transform_pandas"):
            getattr(estimator_checks, f"check_{check}")(name, getattr(ours, name)())


@each_class
def test_dense_data_runs_on_the_kernels(name, rng, simd, passes, monkeypatch):
    X = rng.normal(size=(30, 4))
    with monkeypatch.context() as patch:
        patch.delattr(sklearn.utils.validation, "_assert_all_finite")  # its scan must not run
        scaler = getattr(ours, name)(copy=False).fit(X)
        scaler.inverse_transform(scaler.transform(X))
    assert passes() == 5  # in place, each transform first looks for infinities

    scaler.fit_transform(X)
    assert passes() == 2  # the fit has already looked


@pytest.mark.parametrize("name", ["QuantileTransformer", "PowerTransformer"])
@pytest.mark.parametrize("dtype", ["f8", "i4"])
def test_fit_transform_looks_for_infinities_once(name, dtype, rng, passes):
    getattr(ours, name)(copy=False).fit_transform(rng.integers(1, 99, (30, 4)).astype(dtype))
    assert passes() == 3  # that look, the fit and the transform


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.skipif(np.finfo("g").maxexp == 1024, reason="long double is float64 here")
def test_a_value_that_overflows_only_after_the_fit_is_refused():
    with pytest.raises(ValueError, match="infinity"):
        ours.Normalizer(copy=False).fit_transform(np.array([[1e300, 1]], "g") ** 2)


@pytest.mark.parametrize("name", ["StandardScaler", "MaxAbsScaler"])
@pytest.mark.parametrize(
    "kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix, sparse.lil_array]
)
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
@pytest.mark.parametrize("copy", [True, False])
def test_sparse_data_runs_on_the_kernels(name, kind, dtype, copy, rng, passes):
    dense = (rng.integers(-9, 9, (60, 5)) * (rng.random((60, 5)) < 0.4)).astype(dtype)
    dense[:, 0], dense[3, 1] = 0, 1 if dtype == "i4" else np.nan
    parameters = {"copy": copy} | ({"with_mean": False} if name == "StandardScaler" else {})
    outcomes = []
    for module in (ours, theirs):
        scaler, X = getattr(module, name)(**parameters), kind(dense)
        scaler.partial_fit(X[:9] if X.format != "coo" else X).partial_fit(X)
        assert bool(passes()) == (module is ours)
        Z = scaler.transform(X)
        assert bool(passes()) == (module is ours)
        outcomes.append((vars(scaler), Z is X, [X.copy(), Z.copy(), scaler.inverse_transform(Z)]))
        assert bool(passes()) == (module is ours)
    (found, in_place, results), (expected, their_in_place, their_results) = outcomes
    assert found.keys() - {"_data_type"} == expected.keys() and in_place == their_in_place
    for key in expected:
        assert_alike(found[key], expected[key], 1e-5)
    for mine, other in zip(results, their_results, strict=True):
        assert type(mine) is type(other)
        assert_alike(mine.toarray(), other.toarray(), 1e-5)


@pytest.mark.parametrize("copy", [True, False])
def test_sparse_errors_are_the_originals(copy):
    X = sparse.csr_array([[1.0, 0], [2, np.inf]])
    fitted = ours.MaxAbsScaler(copy=copy).fit(np.full((2, 2), 4))
    for call in (fitted.transform, ours.StandardScaler(with_mean=False, copy=copy).fit_transform):
        with pytest.raises(ValueError, match="infinity"):
            call(X)
    assert X.data.tolist() == [1, 2, np.inf]
    with pytest.raises(ValueError, match="Cannot center sparse"):
        ours.StandardScaler().fit(sparse.eye(2))


@pytest.mark.parametrize("name", [*CLASSES, "PowerTransformer", "Normalizer"])
@pytest.mark.filterwarnings("ignore")
def test_onnx_export(name):
    skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    X, y = load_wine(return_X_y=True)
    model = make_pipeline(getattr(ours, name)(), Ridge()).fit(X[::2], y[::2])
    ours.register_onnx()
    exported = skl2onnx.to_onnx(model, X[:1].astype("f4")).SerializeToString()
    (found,) = runtime.InferenceSession(exported).run(None, {"X": X[1::2].astype("f4")})
    assert_allclose(found.ravel(), model.predict(X[1::2]), atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize(
    "scaler",
    [
        ours.StandardScaler(),
        ours.StandardScaler(with_mean=False),
        ours.StandardScaler(with_std=False),
        ours.MinMaxScaler((-1, 3), clip=True),
        ours.MaxAbsScaler(),
        ours.RobustScaler(),
    ],
    ids=repr,
)
def test_onnx_agrees_with_transform_far_from_zero(scaler, dtype):
    skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    X = (np.array([[0], [1], [3], [-1]]) * (1 if dtype == "i8" else 0.0625) + 1e6).astype(dtype)
    ours.register_onnx()
    exported = skl2onnx.to_onnx(scaler.fit(X[:2]), X[:1]).SerializeToString()
    (found,) = runtime.InferenceSession(exported).run(None, {"X": X})
    assert_allclose(found, scaler.transform(X), 1e-6, 1e-6)


@pytest.mark.parametrize("name", ["StandardScaler", "MinMaxScaler", "MaxAbsScaler"])
@pytest.mark.parametrize("call", ["fit", "fit_transform"])
def test_a_subclass_that_overrides_partial_fit(name, call):
    found = []
    for library in (theirs, ours):

        class Doubling(getattr(library, name)):
            def partial_fit(self, X, *more):
                return super().partial_fit(2 * X, *more)

        getattr(scaler := Doubling(), call)(X := np.array([[1.0], [3]]))
        found.append(scaler.transform(X))
    assert_allclose(*found)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_run_on_the_kernels(name, rng, passes):
    getattr(ours, name)(rng.normal(size=(9, 2)))
    assert passes() == 2


@each_class
def test_an_infinity_is_found_before_anything_changes(name, rng):
    X = rng.normal(size=(5000, 30))
    fitted, fresh = getattr(ours, name)(copy=False).fit(X), getattr(ours, name)(copy=False)
    X[-1, -1] = np.inf
    before = X.copy()
    for call in (fitted.transform, fitted.inverse_transform, fresh.fit_transform):
        with pytest.raises(ValueError, match="infinity"):
            call(X)
    assert_array_equal(X, before)
    with pytest.raises(NotFittedError):
        fresh.transform(X[:2])


@pytest.mark.parametrize(
    ("name", "parameters", "X", "extra"),
    [
        ("StandardScaler", {"with_mean": 1}, [[1.0]], {}),
        ("StandardScaler", {}, [[1.0], [2], [4]], {"sample_weight": [1, -0.1, 2]}),
        ("StandardScaler", {}, [[1.0], [2]], {"sample_weight": [1]}),
        ("StandardScaler", {}, [[1.0], [2]], {"sample_weight": [0, 0]}),
        ("StandardScaler", {}, [[1e-20], [2e-20]], {}),
        ("StandardScaler", {}, [[0.1]] * 3, {}),
        ("StandardScaler", {}, sparse.eye(2), {}),
        ("StandardScaler", {}, [1.0, 2], {}),
        ("StandardScaler", {}, np.ones((2, 2), complex), {}),
        ("MinMaxScaler", {"feature_range": [0, 1]}, [[1.0]], {}),
        ("MinMaxScaler", {"feature_range": (1, 0)}, [[1.0]], {}),
        ("MinMaxScaler", {}, [[1e-20], [2e-20]], {}),
        ("MinMaxScaler", {}, sparse.eye(2), {}),
        ("MaxAbsScaler", {}, np.ones((0, 2)), {}),
        ("MaxAbsScaler", {}, np.float16([[1], [2]]), {}),
        ("MaxAbsScaler", {}, np.ma.masked_equal([[1.0], [2]], 2), {}),
        ("RobustScaler", {"quantile_range": (80, 20)}, [[1.0]], {}),
        ("RobustScaler", {"quantile_range": (0, 100)}, [[1.0], [2], [7]], {}),
        ("RobustScaler", {"quantile_range": (50, 50)}, [[1.0], [2]], {}),
    ],
)
def test_corners(name, parameters, X, extra):
    calls = [lambda X, m=m: getattr(m, name)(**parameters).fit(X, **extra) for m in (ours, theirs)]
    if sparse.issparse(X) or isinstance(outcome(calls[1], X)[0], tuple):
        assert outcome(calls[0], X)[0] == outcome(calls[1], X)[0]
    else:
        assert assert_same_behaviour(*calls, lambda: X, 1e-12)


@all_seven
@pytest.mark.parametrize("call", ["fit", "fit_transform"])
@pytest.mark.parametrize("argument", ["sample_weight", "not_yet_invented"])
def test_an_argument_that_we_do_not_know_is_the_originals_to_judge(name, call, argument, rng):
    X, extra = rng.lognormal(size=(40, 2)), {argument: rng.integers(1, 4, 40)}

    def scaled(module):
        def fitted(X):
            scaler = getattr(module, name)()
            getattr(scaler, call)(X, **extra)
            return scaler.transform(X)

        return fitted

    found, expected = (outcome(scaled(module), X)[0] for module in (ours, theirs))
    if isinstance(expected, tuple):
        assert found == expected
    else:
        assert_allclose(found, expected, atol=1e-6)


class TestDeliberateDifferences:
    def test_the_mean_is_not_rounded_to_float32(self):
        assert ours.StandardScaler().fit_transform(np.float32([[1e8], [1e8 + 8]])).tolist() == [
            [-1],
            [1],
        ]

    @pytest.mark.parametrize("unit", [1e200, 1e-200])
    def test_extreme_magnitudes(self, unit):
        scaler = ours.StandardScaler().fit([[unit], [2 * unit]]).partial_fit([[3 * unit]])
        assert_allclose(scaler.transform([[3 * unit]]), 1.5**0.5)

    @pytest.mark.parametrize("name", ["StandardScaler", "MinMaxScaler", "MaxAbsScaler"])
    def test_an_all_nan_batch_spoils_nothing(self, name):
        scaler = getattr(ours, name)()
        with recorded_warnings():
            for batch in ([[np.nan]], [[1], [3]], [[np.nan]], [[8]]):
                scaler.partial_fit(batch)
        assert_allclose(scaler.scale_, getattr(theirs, name)().fit([[1], [3], [8]]).scale_)

    def test_a_weighted_count_is_not_truncated(self):
        scaler = ours.StandardScaler().fit([[1.0]], sample_weight=[2.1])
        assert scaler.partial_fit(np.ones((6, 1))).n_samples_seen_ == 8.1

    def test_sparse_data_is_not_silently_left_uncentred(self):
        with pytest.raises(ValueError, match="Cannot center sparse"):
            ours.RobustScaler().fit(np.eye(3)).transform(sparse.eye(3))


@uses_process_pool
@pytest.mark.slow
def test_in_a_grid_search():
    X, y = load_wine(return_X_y=True, as_frame=True)

    def scores(module):
        parts = [(name, getattr(module, name)(), X.columns[i::4]) for i, name in enumerate(CLASSES)]
        parts += [(name, getattr(module, name)(), X.columns[:5]) for name in OTHER_CLASSES]
        model = make_pipeline(ColumnTransformer(parts), KNeighborsClassifier())
        grid = {"columntransformer__StandardScaler__with_std": [True, False]}
        return (
            GridSearchCV(model, grid, n_jobs=2, error_score="raise")
            .fit(X, y)
            .cv_results_["mean_test_score"]
        )

    assert_allclose(scores(ours), scores(theirs))


@all_seven
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output(name, library):
    X = pd.DataFrame({"a": [1.0, 2, 4], "b": [3.0, 9, 5]}, index=[7, 8, 9])
    a, b = (getattr(m, name)().set_output(transform=library) for m in (ours, theirs))
    found, expected = a.fit_transform(X), b.fit_transform(X)
    assert type(found) is type(expected) and list(found.columns) == ["a", "b"]
    assert library == "polars" or found.index.equals(X.index)
    assert_allclose(found, expected, 1e-6 if name == "PowerTransformer" else 1e-7)
    assert type(a.transform(X)) is type(expected)
    assert name == "Normalizer" or type(a.inverse_transform(found)) is np.ndarray


def test_metadata_routing(rng):
    X, weights = rng.normal(size=(20, 2)), rng.random(20)

    def unrequested(module):
        try:
            model = make_pipeline(module.StandardScaler()).fit(X, sample_weight=weights)
        except ValueError as error:
            return str(error)
        return model[0].mean_.round(9).tolist()

    with sklearn.config_context(enable_metadata_routing=True):
        assert unrequested(ours) == unrequested(theirs)
        model = make_pipeline(ours.StandardScaler().set_fit_request(sample_weight=True))
        assert_allclose(model.fit(X, sample_weight=weights)[0].mean_, np.average(X, 0, weights))


@pytest.mark.skipif(not hasattr(theirs.StandardScaler, "set_callbacks"), reason="added in 1.9")
def test_callbacks():
    import sklearn.callback

    def heard_by(scaler):
        heard = []

        class Listener(sklearn.callback.FitCallback):
            def setup(self, estimator, context):
                heard.append("setup")

            def on_fit_task_begin(self, estimator, context):
                heard.append("begin")

            def on_fit_task_end(self, estimator, context):
                heard.append("end")

            def teardown(self, estimator, context):
                heard.append("teardown")

        scaler.set_callbacks(Listener()).fit([[1.0], [2]])
        return heard

    assert heard_by(ours.StandardScaler()) == heard_by(theirs.StandardScaler()) != []


@all_seven
def test_pickle_and_clone(name, rng, monkeypatch):
    X = rng.normal(size=(9, 2))
    scaler = getattr(ours, name)(copy=True).fit(X)
    saved = pickle.dumps(scaler)
    assert modules_named(scaler) == {"fastnorm.preprocessing"}
    assert type(clone(scaler)) is type(scaler)
    assert_array_equal(pickle.loads(saved).transform(X), scaler.transform(X))
    monkeypatch.setattr(sklearn, "__version__", "0.1")
    with pytest.warns(InconsistentVersionWarning):
        pickle.loads(saved)


def test_every_name_resolves_and_signatures_match():
    def parameters(thing):
        return [(p.name, p.kind, p.default) for p in inspect.signature(thing).parameters.values()]

    assert set(ours.__all__) == {*theirs.__all__, "FeatureScaler", "to_sklearn"}
    for name in theirs.__all__:
        mine, original = getattr(ours, name), getattr(theirs, name)
        assert (mine is original) == (
            name not in [*CLASSES, *FUNCTIONS, *OTHER_CLASSES, *OTHER_FUNCTIONS]
        )
        assert parameters(mine) == parameters(original)
    for name in [*CLASSES, *OTHER_CLASSES]:
        mine, original = getattr(ours, name)(), getattr(theirs, name)()
        assert isinstance(mine, type(original)) and repr(mine) == repr(original)
        public = {n for n in dir(mine) if n[0] != "_" and not n.startswith("onnx_")}
        assert public == {n for n in dir(original) if n[0] != "_"}


@each_class
@given(st.data())
def test_conversion_to_a_native_scaler(tmp_path, name, data):
    module, rng = data.draw(st.sampled_from([ours, theirs])), data.draw(strategies.generators)
    X = pd.DataFrame(rng.normal(3, 2, (30, 3)), columns=list("abc"))
    fitted = getattr(module, name)(**data.draw(st.fixed_dictionaries(CLASSES[name]))).fit(
        X[:9].assign(b=0.0)
    )
    fastnorm.Scaler.from_sklearn(fitted).save(tmp_path / "scaler.json")
    scaler = fastnorm.load(tmp_path / "scaler.json")
    assert scaler.feature_names == ("a", "b", "c")
    assert_allclose(scaler.transform(X.to_numpy()), fitted.transform(X), atol=1e-13)


def test_what_does_not_convert():
    with pytest.raises(NotFittedError):
        fastnorm.Scaler.from_sklearn(ours.MinMaxScaler())
    with pytest.raises(TypeError, match="Normalizer"):
        fastnorm.Scaler.from_sklearn(theirs.Normalizer())


@pytest.mark.parametrize("name", [*CLASSES, "QuantileTransformer", "Normalizer"])
def test_a_subclass_that_transforms_other_values_than_it_fitted(name, rng):
    class Spoiling(getattr(ours, name)):
        def transform(self, X):
            X[0, 0] = np.inf
            return super().transform(X)

    with pytest.raises(ValueError, match="infinity"):
        Spoiling(copy=False).fit_transform(rng.random((9, 2)))


@all_seven
def test_a_subclass_may_use_ordinary_private_names(name, rng):
    names = ["_apply", "_map", "_report", "_batch", "_original", "_curves", "_fit_data"]
    subclass = type("Subclass", (getattr(ours, name),), dict.fromkeys(names))
    X = rng.random((9, 2))
    assert_array_equal(subclass().fit(X).transform(X), getattr(ours, name)().fit_transform(X))
