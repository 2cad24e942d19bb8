"""The four kinds of file, and child processes that transform them in place and get killed."""

import contextlib
import multiprocessing
import os
import signal
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import zarr

import fastnorm
from fastnorm._sources.stores import regions
from fastnorm._sources.stores.hdf5 import HDF5Store
from fastnorm._sources.stores.netcdf import NetCDFStore
from fastnorm._sources.stores.store import Store

with warnings.catch_warnings(action="ignore"):
    import netCDF4

KINDS = ["memmap", "hdf5", "netcdf", "zarr"]
VARIANTS = ["fortran", "contiguous", "shuffled", "classic", "sharded", "zarr 2"]
SUFFIXES = {
    **dict.fromkeys(["memmap", "fortran"], ".npy"),
    **dict.fromkeys(["hdf5", "contiguous", "shuffled"], ".h5"),
    **dict.fromkeys(["netcdf", "classic"], ".nc"),
    **dict.fromkeys(["zarr", "sharded", "zarr 2"], ".zarr"),
}
FEATURES, CHUNK_ROWS = 4, 50
PIECE_BYTES = 2 * CHUNK_ROWS * FEATURES * 8

if hasattr(os, "fork"):  # a server forks each child, so that the libraries are imported only once
    CONTEXT = multiprocessing.get_context("forkserver")
    CONTEXT.set_forkserver_preload(["pytest", __name__])
else:
    CONTEXT = multiprocessing.get_context("spawn")
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)


def sample(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(50, 8, (rows, FEATURES))
    values[rng.random(values.shape) < 0.02] = np.nan
    return values


class File(NamedTuple):
    kind: str
    folder: Path
    chunk_rows: int = CHUNK_ROWS

    @property
    def path(self):
        return self.folder / f"data{SUFFIXES[self.kind]}"

    def create(self, values):
        kind, chunks = self.kind, (self.chunk_rows, values.shape[1])
        if self.path.suffix == ".npy":
            np.save(self.path, np.asfortranarray(values) if kind == "fortran" else values)
        elif self.path.suffix == ".h5":
            with h5py.File(self.path, "w") as file:
                options = {} if kind == "contiguous" else {"chunks": chunks}
                file.create_dataset("X", data=values, shuffle=kind == "shuffled", **options)
        elif self.path.suffix == ".nc":
            form = "NETCDF3_CLASSIC" if kind == "classic" else "NETCDF4"
            with netCDF4.Dataset(self.path, "w", format=form) as file:
                dims = [*map(file.createDimension, "nf", values.shape)]
                options = {} if kind == "classic" else {"chunksizes": chunks}
                variable = file.createVariable("X", values.dtype, dims, fill_value=-999, **options)
                variable[:] = np.ma.masked_invalid(values)
        else:
            options = {"shards": (2 * chunks[0], chunks[1])} if kind == "sharded" else {}
            options["zarr_format"] = 2 if kind == "zarr 2" else 3
            zarr.create_array(self.path, data=values, chunks=chunks, overwrite=True, **options)
        return self

    @contextlib.contextmanager
    def opened(self):
        if self.path.suffix == ".npy":
            yield np.load(self.path, mmap_mode="r+")
        elif self.path.suffix == ".zarr":
            yield zarr.open_array(self.path, mode="r+")
        else:
            library = h5py.File if self.path.suffix == ".h5" else netCDF4.Dataset
            with library(self.path, "r+") as file:
                yield file["X"]

    def values(self):
        with self.opened() as X:
            return np.array(np.ma.filled(X[...], np.nan))

    def run(self, call):
        with self.opened() as X:
            return CALLS[call](X)

    def leftovers(self):
        return list(self.folder.rglob("*fastnorm-journal"))

    def records(self):
        entries = [entry for journal in self.leftovers() for entry in journal.iterdir()]
        return [entry for entry in entries if not entry.suffix]


def labels_of(X):
    return np.array(["north", "south", "east"])[np.arange(X.shape[0]) // 7 % 3]


def _given():
    return fastnorm.Scaler([1, 2, 3, 4], [0.5, 2, 3, 7])


def _given_by_groups():
    return fastnorm.fit(sample(seed=1), by=labels_of(sample()))


def _scaler_of(X, **options):
    return fastnorm.fit_and_transform(X, out=X, **options)[1].to_dict()


def _nothing(result):
    return None


# Sigma is an array because NumPy 1 and 2 add a float32 scalar to a Python float in other types.
_NORMALIZER = {"mu": 3, "sigma": np.array([0.1], np.float32), "epsilon": 1e-3}

# Each gives what its caller gets besides the data.
CALLS = {
    "fit_and_transform": _scaler_of,
    "standardize": lambda X: _nothing(fastnorm.standardize(X, ddof=1, out=X)),
    "minmax_scale": lambda X: _nothing(fastnorm.minmax_scale(X, (-1, 1), axis=1, out=X)),
    "robust": lambda X: _scaler_of(X, method="robust"),
    "winsorized": lambda X: _scaler_of(X, winsorize=(5, 95)),
    "weighted": lambda X: _scaler_of(X, weights=np.arange(X.shape[0]) % 5),
    "by groups": lambda X: _scaler_of(X, by=labels_of(X)),
    "transform": lambda X: _nothing(_given().transform(X, out=X)),
    "inverse": lambda X: _nothing(_given().inverse_transform(X, out=X)),
    "grouped transform": lambda X: _nothing(_given_by_groups().transform(X, labels_of(X), out=X)),
    "transform_inputs": lambda X: _nothing(fastnorm.transform_inputs(X, _NORMALIZER, out=X)),
}

# The calls to the system between which an in-place call can be killed.
_STEPS = {"mkdir", "open", "write", "flush", "close", "__exit__", "fsync", "fdatasync", "flock"}
_STEPS |= {"rename", "replace", "remove", "unlink", "rmdir", "rmtree", "savez"}


def _die():
    os.kill(os.getpid(), KILL)


def _die_at_step(step):
    """Die before so many calls by the journal to the file system have been made."""
    remaining = [step]

    def watch(frame, event, function):
        if event == "c_call":
            name, caller = function.__name__, frame
        elif event == "call":
            name, caller = frame.f_code.co_name, frame.f_back
        else:
            return
        if name in _STEPS and "._sources." in caller.f_globals["__name__"]:
            remaining[0] -= 1
            if remaining[0] < 0:
                _die()

    sys.setprofile(watch)


@contextlib.contextmanager
def trouble_in_write(piece, trouble):
    """The write of that piece gets through half of its rows, and then `trouble` is called."""
    classes = [Store, HDF5Store, NetCDFStore]
    originals, writes = {cls: cls.write for cls in classes}, []

    def write(store, region, values):
        original = next(originals[cls] for cls in type(store).__mro__ if cls in originals)
        writes.append(region)
        if len(writes) == piece + 1:
            half = (region[0].stop - region[0].start) // 2
            rows = slice(region[0].start, region[0].start + half)
            original(store, (rows, *region[1:]), values.part((slice(half),)))
            trouble()
        original(store, region, values)

    try:
        for cls in classes:
            cls.write = write
        yield
    finally:
        for cls in classes:
            cls.write = originals[cls]


def _child(file, call, piece_bytes, pipe, *, step=None, torn=None, pause=None):
    regions.PIECE_BYTES = piece_bytes
    with file.opened() as X, contextlib.ExitStack() as stack:
        if step is not None:
            _die_at_step(step)
        if torn is not None:
            stack.enter_context(trouble_in_write(torn, _die))
        if pause is not None:
            stack.enter_context(trouble_in_write(pause, lambda: (pipe.send("paused"), pipe.recv())))
        pipe.send("started")
        CALLS[call](X)
        sys.setprofile(None)


@contextlib.contextmanager
def child(file, call, **trouble):
    """A process that is about to make the call, and a pipe to it. It is killed at the end."""
    ours, theirs = CONTEXT.Pipe()
    process = CONTEXT.Process(
        target=_child, args=(file, call, regions.PIECE_BYTES, theirs), kwargs=trouble
    )
    process.start()
    theirs.close()
    try:
        assert ours.recv() == "started"
        yield process, ours
    finally:
        process.kill()
        process.join()
        ours.close()


def was_killed(file, call, *, after=120, **trouble):
    """Run the call in a child, which is killed after so many seconds unless it has ended."""
    with child(file, call, **trouble) as (process, _):
        process.join(after)
    assert process.exitcode in (0, -KILL, KILL)
    return process.exitcode != 0
