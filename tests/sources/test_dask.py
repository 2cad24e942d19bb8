import pickle

import dask.array as da
import numpy as np
import pytest
from distributed import get_task_stream
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastnorm
from fastnorm._sources.opening import open_source
from fastnorm._sources.source import ReadOptions

from .. import strategies, twin
from ..helpers import assert_close_stats, peak_bytes


@settings(max_examples=80)
@given(st.data())
@pytest.mark.filterwarnings("ignore:feature")
def test_any_chunking_matches_memory(data):
    shape, axis = data.draw(strategies.shapes_and_axes(3000, 100))
    X = data.draw(strategies.arrays(shape, ["f8", "f8", "f4", "u1"]))
    method, options = data.draw(strategies.methods)
    weights = (
        None
        if twin.by_quantiles(method, **options)
        else data.draw(strategies.weights_for(shape, axis, options.get("ddof")))
    )
    cuts = [
        sorted(data.draw(st.lists(st.integers(0, n), max_size=12 // len(shape) - 1))) for n in shape
    ]
    chunks = [tuple(np.diff([0, *own, n]).tolist()) for own, n in zip(cuts, shape, strict=True)]
    lazy, arguments = da.from_array(X, tuple(chunks)), {"axis": axis, "weights": weights}
    assert_close_stats(fastnorm.stats(lazy, **arguments), fastnorm.stats(X, **arguments))
    Z, expected = (
        fastnorm.fit_and_transform(x, method=method, **arguments, **options)[0] for x in (lazy, X)
    )
    assert (Z.chunks, Z.dtype) == (lazy.chunks, expected.dtype)
    tolerance = 20 * np.finfo(Z.dtype).eps
    assert_allclose(
        twin.as_float(Z.compute()), twin.as_float(expected), rtol=tolerance, atol=tolerance
    )


def test_transform_is_lazy_and_warns_when_computed():
    X, touched = np.array([[1.0, 2, 3], [4, 5, np.inf]]), []
    lazy = da.from_array(X, 1).map_blocks(lambda block: touched.append(1) or block, meta=X[:0])
    Z = fastnorm.Scaler([0, 0, 0], 2).transform(lazy)
    assert isinstance(Z, da.Array) and not touched
    with pytest.warns(RuntimeWarning, match="feature 2 held inf"):
        assert_array_equal(Z.compute(), X / 2)


def test_different_scalers_in_one_graph():
    X = da.ones((4, 2), chunks=2)
    scalers = [
        fastnorm.Scaler([0, 0], s, feature_range=r) for s, r in [(1, None), (2, None), (2, (0, 8))]
    ]
    assert [Z[0, 0] for Z in da.compute(*(scaler.transform(X) for scaler in scalers))] == [
        1,
        0.5,
        4,
    ]


def test_errors():
    X = da.ones((4, 2), chunks=2)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        fastnorm.fit(X[X[:, 0] > 0])
    with pytest.raises(ValueError, match="negative"):
        fastnorm.fit(X, weights=-X[:, 0])


def test_progress(capsys):
    fastnorm.fit(da.ones((4, 2), chunks=2), progress=True)
    assert "statistics: 100%" in capsys.readouterr().err


class TestOnACluster:
    @pytest.mark.parametrize("method", ["standard", "robust"])
    def test_results_match(self, client, method):
        lazy = da.random.default_rng(0).normal(1e6, 2, (20_000, 12), chunks=(900, 5)).persist()
        Z, scaler = fastnorm.fit_and_transform(lazy, method=method)
        X = lazy.compute()
        assert_allclose(Z.compute(), fastnorm.fit_and_transform(X, method=method)[0], atol=1e-14)
        assert_allclose(scaler.inverse_transform(Z).compute(), X, rtol=1e-15)

    def test_only_statistics_travel(self, client, capsys):
        lazy = da.random.default_rng(0).normal(size=(2_000_000, 10), chunks=(50_000, 10))
        with get_task_stream() as stream:
            peak = peak_bytes(lambda: fastnorm.stats(lazy, weights=lazy[:, 0] ** 2, progress=True))
        assert peak < lazy.nbytes / 10
        assert len({task["worker"] for task in stream.data}) == 2
        assert "statistics: 100%" in capsys.readouterr().err

    def test_a_task_gets_one_thread(self, client):
        assert set(
            client.run(lambda: __import__("os").environ["FASTNORM_NUM_THREADS"]).values()
        ) == {"8"}
        assert client.submit(fastnorm.get_num_threads).result() == 1


def test_a_graph_names_no_instruction_set():
    graph = pickle.dumps(dict(fastnorm.standardize(da.ones((4, 2), chunks=2)).dask))
    assert b"fastnorm" in graph and b"_kernels" not in graph


def test_sparse_chunks_are_refused_at_once():
    X = da.ones((4, 2), chunks=2).map_blocks(sparse.csr_matrix)
    for call in (fastnorm.stats, fastnorm.Scaler([0, 0], 2).transform):
        with pytest.raises(TypeError, match="sparse chunks"):
            call(X)


@pytest.mark.parametrize(("steps", "is_whole"), [(48, True), (600, False)])
@pytest.mark.parametrize("weighted", [False, True])
def test_short_blocks_by_groups_are_read_as_long_narrow_ones(rng, steps, is_whole, weighted):
    X, by = rng.normal(280, 3, (steps, 90, 70)).astype("f4"), np.arange(steps) % 4
    lazy, weights = da.from_array(X, (8, -1, -1)), rng.random(steps) if weighted else None
    source = open_source(lazy, ReadOptions(by=by))
    assert source.for_statistics.chunksize[0] == min(steps, 256)
    assert source.has_whole_pieces is is_whole
    (Z, found), (_, expected) = (
        fastnorm.fit_and_transform(x, by=by, weights=weights) for x in (lazy, X)
    )
    assert found.groups == expected.groups and Z.chunks == lazy.chunks
    assert_allclose([found.center, found.scale], [expected.center, expected.scale], 1e-13)
    assert_allclose(found.pooled.scale, expected.pooled.scale, 1e-13)
    assert_array_equal(Z.compute(), found.transform(X, by))


def test_equal_transforms_share_their_tasks():
    X, scaler = da.ones((10, 2), chunks=5), fastnorm.Scaler([0, 1], 2)
    assert scaler.transform(X).name == scaler.transform(X).name
    assert scaler.transform(X).name != fastnorm.Scaler([0, 1], 3).transform(X).name
