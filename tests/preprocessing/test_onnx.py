"""The graphs of PowerTransformer, QuantileTransformer and Normalizer, run by onnxruntime."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastnorm import preprocessing as ours

from ..helpers import run_python

skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore")
each_type = pytest.mark.parametrize("dtype", ["f4", "f8"])


def assert_graph_agrees(scaler, X, tolerance, **options):
    ours.register_onnx()
    graph = skl2onnx.to_onnx(scaler, X[:1], **options).SerializeToString()
    (found,) = runtime.InferenceSession(graph).run(None, {"X": X})
    assert found.dtype == X.dtype
    assert_allclose(found, scaler.transform(X), tolerance, tolerance)


@each_type
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("method", ["yeo-johnson", "box-cox"])
def test_power(method, standardize, dtype, rng):
    x = rng.lognormal(size=200)
    X = np.c_[x, 1000 + 10 * x, x * 1e-9, x]
    X = (X if method == "box-cox" else np.c_[X, -x, x - 1, x.round(), 0 * x]).astype(dtype)
    scaler = ours.PowerTransformer(method, standardize=standardize).fit(X)
    X[0] = np.nan
    X[1, 0] *= 1 if method == "box-cox" else -1
    assert_graph_agrees(scaler, X, 1e-6 if dtype == "f4" else 1e-13)
    scaler.lambdas_[3] = 0
    assert_graph_agrees(scaler.set_params(standardize=False), X, 1e-6 if dtype == "f4" else 1e-13)


@each_type
@pytest.mark.parametrize("opset", [15, 18])
@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_normalizer(norm, opset, dtype):
    X = np.array([[3, -4], [3e20, 4e20], [3e-25, -4e-25], [0, 0]], dtype)
    assert_graph_agrees(ours.Normalizer(norm).fit(X), X, 1e-7, target_opset=opset)


@each_type
def test_quantiles(dtype, rng):
    X = np.c_[rng.lognormal(size=200), rng.poisson(2, 200)].astype(dtype)
    assert_graph_agrees(ours.QuantileTransformer(n_quantiles=20).fit(X), X, 1e-5)
    with pytest.raises(RuntimeError, match="not supported"):
        assert_graph_agrees(ours.QuantileTransformer(output_distribution="normal").fit(X), X, 0)


def test_a_pipeline_of_the_curved_ones():
    code = """
        import numpy as np, onnxruntime, skl2onnx
        from sklearn.pipeline import make_pipeline
        from fastnorm import preprocessing as p

        X = np.random.default_rng(0).lognormal(size=(50, 3)).astype("f4")
        steps = p.PowerTransformer(), p.Normalizer(), p.QuantileTransformer(n_quantiles=9)
        model = make_pipeline(*steps).fit(X)
        p.register_onnx()
        graph = skl2onnx.to_onnx(model, X[:1]).SerializeToString()
        (found,) = onnxruntime.InferenceSession(graph).run(None, {"X": X})
        print(abs(found - model.transform(X)).max())
    """
    assert float(run_python(code)) < 1e-4
