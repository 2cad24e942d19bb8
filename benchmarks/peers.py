"""The registry of other ways to standardize the columns of X, each at its best settings.

An entry does its set-up, then returns the call to time; that call returns the result. Where the
best setting depends on the data a peer has several entries, and the fastest counts.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

import fastnorm

Call = Callable[[], Any]
Prepare = Callable[[np.ndarray], Call]


class Peer(NamedTuple):
    name: str
    module: str
    prepare: Prepare
    ddof: int

    @property
    def installed(self) -> bool:
        return find_spec(self.module) is not None

    @property
    def label(self) -> str:
        return f"{self.name}/{self.prepare.__name__}"


PEERS: list[Peer] = []


def peer(name: str, module: str = "numpy", ddof: int = 0) -> Callable[[Prepare], Prepare]:
    def register(prepare: Prepare) -> Prepare:
        PEERS.append(Peer(name, module, prepare, ddof))
        return prepare

    return register


def rescale(X: np.ndarray, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    X -= mean.astype(X.dtype)
    X *= (1 / std).astype(X.dtype)
    return X


@peer("Numba", "numba")
def numba_loop(X: np.ndarray) -> Call:
    from .numba_loop import standardize

    standardize(np.array([[1, 2], [3, 5]], X.dtype, order="F" if X.flags.fnc else "C"))
    return lambda: standardize(X)


@peer("PyTorch", "torch")
def torch_std_mean(X: np.ndarray) -> Call:
    import torch

    def call() -> Any:
        std, mean = torch.std_mean(tensor, 0, correction=0)
        return tensor.sub_(mean).div_(std)

    tensor = torch.from_numpy(X)
    return call


@peer("PyTorch", "torch")
def torch_centred_norm(X: np.ndarray) -> Call:
    import torch

    def call() -> Any:
        tensor.sub_(tensor.mean(0))
        return tensor.mul_(len(X) ** 0.5 / torch.linalg.vector_norm(tensor, dim=0))

    tensor = torch.from_numpy(X)
    return call


@peer("PyTorch", "torch")
def torch_batch_norm(X: np.ndarray) -> Call:
    import torch

    tensor, norm = torch.from_numpy(X), torch.nn.functional.batch_norm
    if X.flags.f_contiguous:
        return lambda: norm(tensor.T[None], None, None, training=True, eps=1e-30)[0].T
    return lambda: norm(tensor, None, None, training=True, eps=1e-30)


@peer("oneDAL", "daal4py", ddof=1)  # it offers no other
def onedal_zscore(X: np.ndarray) -> Call:
    import daal4py

    daal4py.daalinit(fastnorm.get_num_threads())  # it does not read OMP_NUM_THREADS
    fptype = "float" if X.itemsize == 4 else "double"
    algorithm = daal4py.normalization_zscore(fptype=fptype, doScale=True)
    return lambda: algorithm.compute(X).normalizedData


@peer("oneDAL", "onedal")
def onedal_statistics(X: np.ndarray) -> Call:
    from onedal.basic_statistics import BasicStatistics

    def call() -> Any:
        found = BasicStatistics(result_options=["mean", "variance"]).fit(X)
        return rescale(X, found.mean_, np.sqrt(found.variance_ * (1 - 1 / len(X))))

    return call


@peer("Polars", "polars")
def polars_expressions(X: Any) -> Call:
    import polars as pl

    frame = pl.from_numpy(np.asfortranarray(X)) if isinstance(X, np.ndarray) else X
    columns = pl.all()
    return lambda: frame.select((columns - columns.mean()) / columns.std(ddof=0))


@peer("bottleneck", "bottleneck")
def bottleneck_in_place(X: np.ndarray) -> Call:
    import bottleneck

    return lambda: rescale(X, bottleneck.nanmean(X, 0), bottleneck.nanstd(X, 0))


@peer("SciPy", "scipy")
def scipy_zscore(X: np.ndarray) -> Call:
    from scipy.stats import zscore

    return lambda: zscore(X)


def trusting(call: Call) -> Call:
    """Without scikit-learn's scan for infinities."""
    from sklearn import config_context

    return config_context(assume_finite=True)(call)


@peer("scikit-learn", "sklearn")
def sklearn_in_place(X: np.ndarray) -> Call:
    from sklearn.preprocessing import StandardScaler

    return trusting(lambda: StandardScaler(copy=False).fit_transform(X))


@peer("in-place NumPy")
def numpy_in_place(X: np.ndarray) -> Call:
    def call() -> Any:
        np.subtract(X, X.mean(0), out=X)
        return np.multiply(X, np.sqrt(len(X) / np.einsum("ij,ij->j", X, X)), out=X)

    return call


@peer("textbook NumPy")
def numpy_textbook(X: np.ndarray) -> Call:
    return lambda: (X - X.mean(0)) / (X.std(0) + 1e-8)


def numpy_images(images: np.ndarray, axis: tuple[int, ...]) -> Call:
    def call() -> np.ndarray:
        Z = images.astype(np.float32)
        Z -= Z.mean(axis, keepdims=True)
        Z /= Z.std(axis, keepdims=True)
        return Z

    return call


def opencv_images(images: np.ndarray) -> Call:
    """For uint8 with the channels last: a table of all 256 results for each channel."""
    import cv2

    cv2.setNumThreads(fastnorm.get_num_threads())
    tall = images.reshape(-1, *images.shape[2:])

    def call() -> np.ndarray:
        mean, std = cv2.meanStdDev(tall)
        results = (np.arange(256)[:, None] - mean.T) / std.T
        return cv2.LUT(tall, np.float32(results[None])).reshape(images.shape)

    return call


_helpers = ThreadPoolExecutor()


def floor(X: np.ndarray, read: bool = True, write: bool = True) -> Call:
    """The memory traffic of standardizing in place, without the arithmetic."""
    parts = np.array_split(X.ravel("K"), fastnorm.get_num_threads())

    def on_every_part(work: Callable[[np.ndarray], Any]) -> None:
        others = [_helpers.submit(work, part) for part in parts[1:]]
        work(parts[0])
        for other in others:
            other.result()

    def call() -> None:
        if read:
            on_every_part(np.max)
        if write:
            on_every_part(lambda part: np.negative(part, out=part))

    return call
