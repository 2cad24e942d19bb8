"""What each call makes of data that an in-place run has left half finished, and of its record."""

import errno
import os
import re
import shutil
import signal
import threading

import dask.array as da
import h5py
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

import fastnorm
from fastnorm import preprocessing
from fastnorm._methods.standard import Standard
from fastnorm._sources.journal.record import Record
from fastnorm._sources.stores import regions

from ..helpers import assert_same_bits
from .files import CALLS, KINDS, PIECE_BYTES, File, labels_of, netCDF4, sample, trouble_in_write

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def stop(call, X, piece=1):
    with trouble_in_write(piece, full_disk), pytest.raises(OSError, match="No space") as caught:
        call(X)
    return caught.value


def stopped(kind, folder, call="standardize", piece=1, rows=300):
    file = File(kind, folder).create(sample(rows))
    with file.opened() as X:
        stop(CALLS[call], X, piece)
    return file


def standardize(X, **options):
    return fastnorm.standardize(X, out=X, **options)


def zscores(values, ddof=0):
    return (values - np.nanmean(values, 0)) / np.nanstd(values, 0, ddof=ddof)


SCALER = fastnorm.fit(sample())
READERS = [
    *(fastnorm.stats, fastnorm.fit, fastnorm.standardize, fastnorm.minmax_scale, fastnorm.report),
    *(fastnorm.zscore, fastnorm.fit_normalizer, SCALER.transform, SCALER.inverse_transform),
    fastnorm.stats(sample()).updated,
    lambda X: fastnorm.percentiles(X, [50]),
    lambda X: fastnorm.stats_from_batches([X]),
    lambda X: fastnorm.stats(sample(), axis=None, weights=X),
    lambda X: fastnorm.stats(sample(), axis=None, by=X),
    lambda X: fastnorm.transform_inputs(X, {"mu": 0, "sigma": 1, "epsilon": 0}),
    lambda X: fastnorm.standardize(sample(), ddof=1, out=X),
    *(preprocessing.scale, preprocessing.normalize, preprocessing.RobustScaler().fit),
    preprocessing.StandardScaler().fit(sample()).transform,
    preprocessing.Normalizer().transform,
]


@pytest.mark.parametrize("kind", KINDS)
def test_any_other_call_is_refused(tmp_path, kind):
    file = stopped(kind, tmp_path)
    before, others = file.values(), [call for name, call in CALLS.items() if name != "standardize"]
    with file.opened() as X:
        for call in [*READERS, *others, lambda X: standardize(X, ddof=1, axis=1)]:
            with pytest.raises(ValueError, match="half transformed") as caught:
                call(X)
            assert str(file.records()[0].resolve()) in str(caught.value)
            assert "fastnorm.standardize(X, ddof=1, out=X)" in str(caught.value)
            assert not hasattr(caught.value, "resume")
    assert_same_bits(file.values(), before)


def test_views_and_wrappers_are_refused_too(tmp_path):
    with stopped("memmap", tmp_path).opened() as X:
        for call in READERS:
            with pytest.raises(ValueError, match="half transformed"):
                call(np.asarray(X))
        views = [X[250:], X.T, X[::-1], np.asarray(X)[7], np.ma.array(X), xr.DataArray(X)]
        views += [sliding_window_view(X, 5, axis=0), np.asarray(memoryview(X))]
    with stopped("zarr", tmp_path).opened() as X:
        views += [da.from_zarr(X) + 1, xr.DataArray(da.from_zarr(X))]
        views.append(da.from_zarr(str(tmp_path / "data.zarr")))
    with xr.open_dataset(stopped("netcdf", tmp_path).path) as dataset:
        views += [dataset["X"].load(), h5py.File(tmp_path / "data.nc")["X"]]
    with h5py.File(stopped("hdf5", tmp_path).path, "r+") as file:
        file["alias"], layout = file["X"], h5py.VirtualLayout((300, 4), "f8")
        layout[:] = h5py.VirtualSource(file["X"])
        for view in [*views, file["alias"], file.create_virtual_dataset("virtual", layout)]:
            with pytest.raises(ValueError, match="half transformed"):
                fastnorm.fit(view)


@pytest.mark.parametrize("call", CALLS)
def test_the_call_in_the_message_finishes_the_run(tmp_path, call):
    File("memmap", tmp_path).create(sample()).run(call)
    expected, file = File("memmap", tmp_path).values(), stopped("memmap", tmp_path, call)
    with file.opened() as X:
        with pytest.raises(ValueError) as caught:
            fastnorm.fit(X)
        text = re.search("again: (.*out=X[)])", str(caught.value))[1]
        names = {"fastnorm": fastnorm, "np": np, "X": X}
        names |= {"labels": labels_of(X), "weights": np.arange(len(X)) % 5}
        eval(re.sub("<the same (.*?)>", r"\1", text), names)
    assert_same_bits(file.values(), expected)
    assert not file.leftovers()


def test_other_labels_weights_or_numbers_make_another_call(tmp_path):
    labels, weights = np.arange(300) % 3, np.arange(300.0) % 4
    swapped = np.r_[:298, 299, 298]
    pairs = [
        (lambda X: standardize(X, by=labels), lambda X: standardize(X, by=labels[swapped])),
        (lambda X: standardize(X, by=labels), lambda X: standardize(X, by=labels + 1)),
        (
            lambda X: standardize(X, weights=weights),
            lambda X: standardize(X, weights=weights[swapped]),
        ),
        (CALLS["transform"], lambda X: SCALER.transform(X, out=X)),
        (standardize, lambda X: standardize(X.view(">f8"))),
        (
            lambda X: fastnorm.standardize(X.view("i8"), clip=9, out=X),
            lambda X: standardize(X, clip=9),
        ),
        (lambda X: standardize(xr.DataArray(X, attrs={"_FillValue": -9.0})), standardize),
    ]
    for index, (first, second) in enumerate(pairs):
        np.save(path := tmp_path / f"{index}.npy", sample())
        stop(first, X := np.load(path, "r+"))
        with pytest.raises(ValueError, match="half transformed"):
            second(X)
        first(X)
    assert not list(tmp_path.glob("*journal"))


def test_the_call_that_finishes_does_not_fit(tmp_path, passes):
    with stopped("hdf5", tmp_path, "fit_and_transform").opened() as X:
        passes()
        _, scaler = fastnorm.fit_and_transform(X, out=X)
    assert passes() == 1  # the first piece was done, and the record had the second
    assert_allclose(scaler.scale, np.nanstd(sample(), 0))


@pytest.mark.parametrize("rows", [60, 300])
@pytest.mark.parametrize("kind", KINDS)
def test_a_record_of_other_data_is_refused(tmp_path, kind, rows):
    for piece in range(rows // 100 or 1):
        (folder := tmp_path / str(piece)).mkdir()
        file = stopped(kind, folder, piece=piece, rows=rows)
        # Data that was restored before any piece was done fits its record still.
        other_start = np.r_[sample(30, seed=1), sample(rows)[30:]]
        other_end = np.r_[file.values()[:-30], sample(30, seed=1)]
        candidates = [sample(rows, seed=1), other_start] + [other_end] * (piece < 2)
        for values in candidates + [sample(rows)] * (piece > 0):
            with file.opened() as X:
                X[...] = values
            with pytest.raises(ValueError, match="does not belong"):
                file.run("standardize")
            assert_same_bits(file.values(), values)
        shutil.rmtree(file.records()[0])
        file.run("fit_and_transform")
        assert_allclose(file.values(), zscores(values))


@pytest.mark.parametrize(
    "name", ["call.npz", "scaler.npz", "events.npz", "progress", "piece", "first"]
)
def test_a_damaged_record_never_gives_a_wrong_result(tmp_path, rng, name):
    (half := tmp_path / "half").mkdir()
    before, record = (file := stopped("memmap", half, piece=0)).values(), file.records()[0]
    content = (record / name).read_bytes()
    flipped = [
        content[:at] + bytes([content[at] ^ 16]) + content[at + 1 :]
        for at in rng.integers(len(content), size=12)
    ]
    refusals = 0
    for index, damaged in enumerate([None, b"", content[: len(content) // 2], *flipped]):
        file = File("memmap", shutil.copytree(half, tmp_path / str(index)))
        path = file.records()[0] / name
        path.unlink() if damaged is None else path.write_bytes(damaged)
        try:
            file.run("standardize")
        except ValueError as error:
            assert re.search("is damaged|does not belong", str(error)) and record.name in str(error)
            assert_same_bits(file.values(), before)
            refusals += 1
        else:  # such as the date of an archive's member, or a byte that has been overwritten
            assert index >= 3 and name not in ("progress", "piece")
            assert_allclose(file.values(), zscores(sample(), ddof=1))
    assert refusals > 3


def test_two_arrays_in_one_file_have_a_record_each(tmp_path):
    values = sample()
    np.save(tmp_path / "data.npy", np.hstack([values, values, values]))
    mapped = np.load(tmp_path / "data.npy", "r+")
    with h5py.File(tmp_path / "a.h5", "w") as hdf5, netCDF4.Dataset(tmp_path / "a.nc", "w") as nc:
        dims, group = (
            [*map(nc.createDimension, "nf", values.shape)],
            zarr.open_group(tmp_path / "z"),
        )
        variables = [nc.createVariable(name, "f8", dims) for name in ("X", "x", "g/X")]
        for variable in variables:
            variable[:] = values
        for first, second, third in [
            np.hsplit(mapped, 3),
            [hdf5.create_dataset(name, data=values) for name in ("X", "x", "g/X")],
            variables,
            [group.create_array(name, data=values, chunks=(50, 4)) for name in ("a", "b", "g/a")],
        ]:
            stop(standardize, first)
            stop(standardize, second, piece=2)
            for X in (third, first, second):
                assert_allclose(standardize(X)[...], zscores(values))
    assert not list(tmp_path.rglob("*journal*"))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("view", [lambda X: X, np.asarray, xr.DataArray])
def test_labels_and_weights_that_the_run_overwrites(tmp_path, rng, order, view):
    values = np.array(np.c_[rng.integers(1, 4, (500, 2)), rng.normal(size=(500, 2))], order=order)
    grouped = fastnorm.fit(values, by=values[:, 0])
    for index, call in enumerate(
        [
            lambda X: standardize(X, by=X[:, 0], weights=X[:, 1]),
            lambda X: grouped.transform(X, by=X[:, 0], out=X),
        ]
    ):
        np.save(path := tmp_path / f"{index}.npy", values)
        stop(call, X := view(np.load(path, "r+")), piece=3)
        assert_allclose(call(X), call(view(values.copy())), atol=1e-13)


def test_warnings_of_the_stopped_run_are_given_by_the_one_that_finishes(tmp_path):
    values = np.ones((900, 4), "f4")
    values[250, 2], values[:, 3] = 1e30, np.nan
    narrow = fastnorm.Scaler([0] * 4, 1e-20)
    for call, warning in [
        (lambda X: narrow.transform(X, out=X), "feature 2 overflowed"),
        (lambda X: standardize(X, by=labels_of(X)), "feature 3 could not be fitted"),
    ]:
        with File("hdf5", tmp_path).create(values).opened() as X:
            stop(call, X, piece=3)
            with pytest.warns(RuntimeWarning, match=warning):
                call(X)


@pytest.mark.parametrize("fill", [np.nan, 0.0])
@pytest.mark.parametrize("dtype", ["<f8", ">f4"])
def test_zarr_chunks_that_equal_the_fill_value(tmp_path, fill, dtype):
    """Zarr does not store them, so they may come back with other bits."""
    values = sample(900).astype(dtype)
    values[:50], values[50:100] = -np.nan, -0.0
    options = {"chunks": (50, 4), "fill_value": fill, "zarr_format": 2}
    zarr.create_array(tmp_path, data=values, config={"write_empty_chunks": True}, **options)
    X = zarr.open_array(tmp_path, mode="r+")
    scaler = fastnorm.Scaler([0] * 4, 2)
    stop(lambda X: scaler.transform(X, out=X), X, piece=2)
    assert_allclose(scaler.transform(X, out=X)[...], values / 2)


def test_a_zarr_chunk_that_ends_in_ctrl_z_stays_whole(tmp_path):
    """Windows cuts that byte off a file that is opened for writing in text mode."""
    last_score = np.frombuffer(b"\x1a" * 8, np.float64)[0]
    values = np.full((100, 4), 2 * last_score)
    X = zarr.create_array(tmp_path, data=values, compressors=None)
    fastnorm.Scaler([0] * 4, 2).transform(X, out=X)
    assert_same_bits(X[...], values / 2)


def test_the_recorded_pieces_hold_whatever_size_is_usual(tmp_path, monkeypatch):
    file = stopped("memmap", tmp_path, "fit_and_transform")
    monkeypatch.setattr(regions, "PIECE_BYTES", PIECE_BYTES // 3)
    file.run("fit_and_transform")
    assert_allclose(file.values(), zscores(sample()))


@pytest.mark.parametrize("kind", KINDS)
def test_ctrl_c_leaves_a_record_that_resume_or_a_new_call_takes_up(tmp_path, kind):
    with (file := File(kind, tmp_path).create(sample())).opened() as X:
        errors = []
        for call in (lambda: standardize(X), lambda: errors[0].resume()):
            press = trouble_in_write(0, lambda: signal.raise_signal(signal.SIGINT))
            with press, pytest.raises(KeyboardInterrupt) as caught:
                call()
            errors.append(caught.value)
            assert len(caught.value.done) == len(errors) and not caught.value.failed
            assert str(file.records()[0].resolve()) in caught.value.__notes__[-1]
        standardize(X)
        with pytest.raises(ValueError, match="nothing to resume"):
            errors[1].resume()
    assert_allclose(file.values(), zscores(sample()))
    assert not file.leftovers()


def test_other_calls_are_refused_during_the_fit_already(tmp_path, monkeypatch):
    fit, errors = Standard.fit, []

    def intrude():
        for call in (fastnorm.stats, standardize, lambda X: standardize(X[10:20])):
            with pytest.raises(ValueError, match="still running") as caught:
                call(X)
            errors.append(caught.value)

    def fit_slowly(method, data):
        monkeypatch.setattr(Standard, "fit", fit)
        (thread := threading.Thread(target=intrude)).start()
        thread.join()
        return fit(method, data)

    monkeypatch.setattr(Standard, "fit", fit_slowly)
    with File("memmap", tmp_path).create(sample()).opened() as X:
        assert_allclose(standardize(X), zscores(sample()))
    assert len(errors) == 3


@pytest.mark.parametrize("kind", KINDS)
def test_without_a_record_nothing_is_written(tmp_path, kind):
    file = File(kind, tmp_path).create(sample())
    folder = file.path / "fastnorm-journal" if kind == "zarr" else f"{file.path}.fastnorm-journal"
    open(folder, "w").close()  # a file where the folder has to go stops even root
    with pytest.raises(OSError):
        file.run("standardize")
    assert_same_bits(file.values(), sample())


@pytest.mark.parametrize("method", ["write_state", "write_bytes", "write_progress"])
def test_a_disk_that_fills_up_at_any_write_to_the_record(tmp_path, monkeypatch, method):
    write, file = getattr(Record, method), File("hdf5", tmp_path)
    for allowed in range(3):
        calls = []

        def fails_later(*arguments, calls=calls, allowed=allowed):
            calls.append(arguments)
            return (full_disk if len(calls) == allowed + 1 else write)(*arguments)

        monkeypatch.setattr(Record, method, fails_later)
        with file.create(sample()).opened() as X:
            with pytest.raises(OSError, match="in writing the record") as caught:
                standardize(X)
            assert caught.value.errno == errno.ENOSPC
            if not caught.value.done:
                assert not file.leftovers()
                assert_same_bits(X[...], sample())
            assert_allclose(caught.value.resume()[...], zscores(sample()))


@pytest.mark.skipif(os.name != "posix", reason="it needs links and modes")
def test_the_record_is_private_and_follows_links(tmp_path):
    file = stopped("memmap", tmp_path, "fit_and_transform")
    assert file.records()[0].stat().st_mode & 0o077 == 0
    (tmp_path / "link.npy").symlink_to(file.path)
    assert_allclose(standardize(np.load(tmp_path / "link.npy", "r+")), zscores(sample()))


def test_resume_of_a_second_call_never_repeats_a_finished_run(tmp_path):
    with stopped("memmap", tmp_path, "fit_and_transform").opened() as X:
        error = stop(standardize, X, piece=0)  # in the piece that it took from the record
        standardize(X)
        for _ in range(2):
            with pytest.raises(ValueError, match="nothing to resume"):
                error.resume()
        assert_allclose(X, zscores(sample()))


def test_resume_never_repeats_a_run_that_stopped_before_it_had_a_record(tmp_path, monkeypatch):
    with File("memmap", tmp_path).create(sample()).opened() as X:
        with monkeypatch.context() as patch, pytest.raises(OSError) as caught:
            patch.setattr(os, "mkdir", full_disk)
            SCALER.transform(X, out=X)
        SCALER.transform(X, out=X)
        with pytest.raises(ValueError, match="nothing to resume"):
            caught.value.resume()
        assert_allclose(X, zscores(sample()))


def test_the_first_warning_may_arise_after_the_stop(tmp_path):
    values = sample()
    values[290, 1] = np.inf
    with File("memmap", tmp_path).create(values).opened() as X:
        stop(lambda X: SCALER.transform(X, out=X), X)
        with pytest.warns(RuntimeWarning, match="feature 1 held infinities"):
            SCALER.transform(X, out=X)


def test_the_record_has_labels_and_weights_that_were_copied_from_the_data(tmp_path, rng):
    values = np.c_[rng.integers(1, 4, 300), rng.normal(size=(300, 3))]
    given = {"by": values[:, 0].astype(int), "weights": abs(values[:, 1])}
    with File("hdf5", tmp_path).create(values).opened() as X:
        stop(lambda X: standardize(X, **given), X)
        with pytest.raises(ValueError, match="half transformed") as caught:
            standardize(X, by=X[:, 0].astype(int), weights=abs(X[:, 1]))
        with eval(re.search(r"np.load\(.*?'\)", str(caught.value))[0]) as file:
            kept = {name: file[name] for name in given}
        assert_allclose(standardize(X, **kept), fastnorm.standardize(values, **given), atol=1e-14)


def test_a_dataset_that_was_repacked_is_finished(tmp_path):
    file = stopped("hdf5", tmp_path, "fit_and_transform")
    with h5py.File(file.path) as old, h5py.File(tmp_path / "new.h5", "w") as new:
        new["padding"] = np.arange(1000)
        old.copy("X", new)
    os.replace(tmp_path / "new.h5", file.path)
    file.run("fit_and_transform")
    assert_allclose(file.values(), zscores(sample()))


@pytest.mark.parametrize("change", [lambda rows: rows[::-1], np.negative, np.spacing])
def test_a_small_change_to_a_piece_that_is_done_is_noticed(tmp_path, monkeypatch, change):
    monkeypatch.setattr(regions, "PIECE_BYTES", 40_000)
    with stopped("memmap", tmp_path, rows=5000).opened() as X:
        X[10:12] = change(X[10:12].copy())
        with pytest.raises(ValueError, match="does not belong"):
            CALLS["standardize"](X)


IDENTITIES = {
    "fit_and_transform": 1217275718,
    "standardize": 1249829856,
    "minmax_scale": 565183115,
    "robust": 942111432,
    "winsorized": 140049431,
    "by groups": 3556203911,
    "transform": 2168456752,
    "inverse": 2499074212,
    "transform_inputs": 687123803,
}


@pytest.mark.parametrize("call", IDENTITIES)
def test_a_call_keeps_its_identity_from_one_version_to_the_next(call, tmp_path):
    """Otherwise a call that was killed could not be finished after an upgrade. If one has to
    change, so must the record's VERSION, whose error names the cause."""
    [record] = stopped("memmap", tmp_path, call).records()
    assert Record(str(record)).read_call()["identity"] == IDENTITIES[call]
