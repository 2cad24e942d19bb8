"""How each library's own users fit a scaler and apply it: the lines that fastnorm replaces.

A class holds a random case's data in its library's types. It has `fit`, which gives a center and a
scale, `apply`, and `fit_and_apply`. Groups in arrays go through pandas, as NumPy has none.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import xarray as xr

NORMAL_MAD = 0.6744897501960817


class Table(NamedTuple):
    values: np.ndarray  # NaN stands for a null
    keys: dict[str, np.ndarray]
    weights: np.ndarray | None
    where: np.ndarray | None

    @property
    def names(self) -> list[str]:
        return [f"x{column}" for column in range(self.values.shape[1])]


class Line:
    """The methods, in terms of a library's `statistic(name, values)` and `for_each_row`."""

    data: Any  # as fastnorm gets it
    values: Any  # the part of that which is scaled
    options: dict[str, Any]  # fastnorm's keywords for the data
    fit_options: dict[str, Any]  # and further ones for a fit

    def __init__(self, table: Table, method: str) -> None:
        self.table, self.method = table, method
        self.has_nulls = bool(np.isnan(table.values).any())
        self.options = {} if table.where is None else {"where": table.where}
        self.fit_options = {} if table.weights is None else {"weights": table.weights}

    def fit(self) -> tuple[Any, Any]:
        statistic, X = self.statistic, self.values
        if self.table.weights is not None:
            center = statistic("weighted", X)
            return center, statistic("weighted", (X - self.for_each_row(center)) ** 2) ** 0.5
        if self.method == "standard":
            return statistic("mean", X), statistic("std", X)
        if self.method == "minmax":
            low = statistic("min", X)
            return low, statistic("max", X) - low
        if self.method == "maxabs":
            return None, statistic("max", abs(X))
        if self.method == "robust":
            low, center, high = statistic("quartiles", X)
            return center, high - low
        center = statistic("median", X)
        return center, statistic("median", abs(X - self.for_each_row(center))) / NORMAL_MAD

    def apply(self, center: Any, scale: Any, inverse: bool = False) -> Any:
        X, scale = self.values, self.for_each_row(scale)
        if center is None:
            return X * scale if inverse else X / scale
        center = self.for_each_row(center)
        return X * scale + center if inverse else (X - center) / scale

    def fit_and_apply(self) -> Any:
        return self.apply(*self.fit())

    def statistic(self, name: str, values: Any) -> Any:
        raise NotImplementedError

    def for_each_row(self, statistic: Any) -> Any:
        return statistic

    def finish(self, result: Any) -> Any:
        """Compute a lazy result."""
        return result

    def keep_first_row(self) -> None:
        self.data = self.values = self.values[0]
        self.options = {}

    def to_numpy(self, result: Any) -> np.ndarray:
        return np.asarray(result)


class NumPy(Line):
    def __init__(self, table: Table, method: str) -> None:
        super().__init__(table, method)
        self.data = self.values = table.values

    def statistic(self, name: str, values: Any) -> Any:
        where, weights = self.table.where, self.table.weights
        if name == "weighted" and self.has_nulls:
            total = weights @ np.nan_to_num(values)
            return (total / (weights @ ~np.isnan(values))).astype(values.dtype)
        if name == "weighted":
            return np.average(values, 0, weights).astype(values.dtype)
        prefix, options = "nan" * self.has_nulls, {}
        if where is not None and name in ("median", "quartiles"):
            prefix, values = "nan", np.where(where, values, np.nan)
        elif where is not None:
            starts = {"min": {"initial": np.inf}, "max": {"initial": -np.inf}}
            options = {"where": where} | starts.get(name, {})
        if name == "quartiles":
            return getattr(np, f"{prefix}percentile")(values, [25, 50, 75], 0).astype(values.dtype)
        return getattr(np, prefix + name)(values, 0, **options)

    def apply(self, center: Any, scale: Any, inverse: bool = False) -> Any:
        result = super().apply(center, scale, inverse)
        return np.where(self.table.where, result, self.values) if self.options else result


class PyTorch(Line):
    def __init__(self, table: Table, method: str) -> None:
        import torch

        super().__init__(table, method)
        self.data = self.values = torch.from_numpy(table.values)

    def statistic(self, name: str, values: Any) -> Any:
        if name in ("median", "quartiles"):  # PyTorch's own median does not interpolate.
            shares = values.new_tensor(0.5 if name == "median" else [0.25, 0.5, 0.75])
            return (values.nanquantile if self.has_nulls else values.quantile)(shares, 0)
        if name in ("min", "max"):
            if self.has_nulls:
                values = values.nan_to_num(np.inf if name == "min" else -np.inf)
            return values.amin(0) if name == "min" else values.amax(0)
        if name == "mean":
            return values.nanmean(0) if self.has_nulls else values.mean(0)
        if self.has_nulls:
            return (values - values.nanmean(0)).square().nanmean(0).sqrt()
        return values.std(0, correction=0)


class Pandas(Line):
    def __init__(self, table: Table, method: str) -> None:
        super().__init__(table, method)
        self.names, self.by = table.names, list(table.keys)
        self.data = pd.DataFrame(table.values, columns=self.names).assign(**table.keys)
        self.row_label: Any = None
        if self.by:
            self.fit_options["by"] = self.by

    @property
    def values(self) -> Any:
        if self.row_label is not None:  # A row of mixed types is a frame.
            return self.data[self.names].iloc[0]
        return self.data[self.names] if self.by else self.data

    def fit(self) -> tuple[Any, Any]:
        # One groupby numbers the labels once for all statistics.
        self.grouped = self.data.groupby(self.by, sort=False) if self.by else None
        return super().fit()

    def statistic(self, name: str, values: Any) -> Any:
        if name == "weighted":
            total, weights = values.mul(self.table.weights, axis=0), self.table.weights
            if self.has_nulls:
                return self._of(total).sum() / self._of(values.notna().mul(weights, axis=0)).sum()
            weight = self._of(pd.Series(weights)).sum()
            return self._of(total).sum().div(weight, axis=0)
        if name == "quartiles" and self.by:
            quartiles = self._of(values).quantile([0.25, 0.5, 0.75])
            return [quartiles.iloc[at::3].droplevel(-1) for at in range(3)]
        if name == "quartiles":
            quartiles = values.quantile([0.25, 0.5, 0.75])
            return [quartiles.iloc[at] for at in range(3)]
        return getattr(self._of(values), name)(**{"ddof": 0} if name == "std" else {})

    def _of(self, values: Any) -> Any:
        return values.groupby(self.grouped._grouper, sort=False) if self.by else values

    def for_each_row(self, statistic: Any) -> Any:
        if not self.by:
            return statistic
        if self.row_label is not None:
            return statistic.loc[self.row_label]
        return statistic.to_numpy().take(self.places(statistic.index), 0)

    def places(self, groups: pd.Index) -> np.ndarray:
        """Find each row's group, once for both the center and the scale."""
        if self.grouped is not None:
            return self.grouped.ngroup().to_numpy()
        if self.found is None:
            keys = self.data[self.by]
            labels = pd.MultiIndex.from_frame(keys) if len(self.by) > 1 else keys[self.by[0]]
            self.found = groups.get_indexer(labels)
        return self.found

    def apply(self, center: Any, scale: Any, inverse: bool = False) -> Any:
        self.grouped = self.found = None
        return super().apply(center, scale, inverse)

    def fit_and_apply(self) -> Any:
        return super().apply(*self.fit())

    def keep_first_row(self) -> None:
        if self.by:
            self.data = self.data.iloc[:1]
            label = tuple(self.data[self.by].iloc[0])
            self.row_label = label if len(label) > 1 else label[0]
        else:
            self.data = self.data.iloc[0]

    def to_numpy(self, result: Any) -> np.ndarray:
        return result[self.names].to_numpy()


class NumPyByGroups(Pandas):
    """An array and its labels. The fit goes through pandas, and the rest is indexing."""

    def __init__(self, table: Table, method: str) -> None:
        super().__init__(table, method)
        self.frame, self.labels = self.data, pd.Index(*table.keys.values())
        self.data, self.options = table.values, {"by": self.labels.to_numpy()}
        del self.fit_options["by"]

    @property
    def values(self) -> Any:
        return pd.DataFrame(self.data, copy=False)

    def fit(self) -> tuple[Any, Any]:
        self.grouped = self.values.groupby(self.labels, sort=False)
        return Line.fit(self)

    def apply(self, center: Any, scale: Any, inverse: bool = False) -> Any:
        if self.row_label is None:
            places = scale.index.get_indexer(self.labels)
        else:
            places = self.place_of[self.row_label]
        return self._by_places(places, center, scale, inverse)

    def fit_and_apply(self) -> Any:
        center, scale = self.fit()
        return self._by_places(self.grouped.ngroup().to_numpy(), center, scale, False)

    def _by_places(self, places: Any, center: Any, scale: Any, inverse: bool) -> Any:
        if self.row_label is None:
            center, scale = None if center is None else center.to_numpy(), scale.to_numpy()
        else:
            center, scale = self.arrays
        X, scale = self.data, scale[places]
        if center is None:
            return X * scale if inverse else X / scale
        return X * scale + center[places] if inverse else (X - center[places]) / scale

    def keep_first_row(self) -> None:
        center, scale = self.fit()
        self.arrays = None if center is None else center.to_numpy(), scale.to_numpy()
        self.place_of = {label: at for at, label in enumerate(scale.index.to_numpy())}
        self.data, self.row_label = self.data[0], self.options["by"][0]
        self.options = {"by": self.row_label}

    def to_numpy(self, result: Any) -> np.ndarray:
        return np.asarray(result)


class Polars(Line):
    def __init__(self, table: Table, method: str) -> None:
        super().__init__(table, method)
        self.names, self.by = table.names, list(table.keys)
        frame = pl.DataFrame(table.values, self.names, orient="row").fill_nan(None)
        self.data = frame.with_columns(pl.Series(*pair) for pair in table.keys.items())
        if table.weights is not None:
            self.data = self.data.with_columns(w=table.weights)
            self.fit_options["weights"] = "w"
        if self.by:
            self.fit_options["by"] = self.by

    @cached_property
    def expressions(self) -> tuple[Any, Any]:
        x, w = pl.col(self.names), pl.col("w")
        if self.table.weights is not None:
            weight = ((x.is_not_null() * w) if self.has_nulls else w).sum()
            center = (x * w).sum() / weight
            return center, (((x - center) ** 2 * w).sum() / weight).sqrt()
        low, high = (x.quantile(share, "linear") for share in (0.25, 0.75))
        return {
            "standard": (x.mean(), x.std(ddof=0)),
            "minmax": (x.min(), x.max() - x.min()),
            "maxabs": (None, x.abs().max()),
            "robust": (x.median(), high - low),
            "mad": (x.median(), (x - x.median()).abs().median() / NORMAL_MAD),
        }[self.method]

    def fit(self) -> tuple[Any, Any]:
        """Return a frame of the statistics, and the expressions that apply and invert them."""
        center, scale = self.expressions
        wanted = [scale.name.suffix("s")] + ([] if center is None else [center.name.suffix("c")])
        data = self.data
        return self.finish(
            data.group_by(self.by).agg(wanted) if self.by else data.select(wanted)
        ), {}

    def apply(self, center: Any, scale: Any, inverse: bool = False) -> Any:
        statistics, expressions = center, scale
        if inverse not in expressions:  # A program builds them once.
            expressions[inverse] = self._applying(statistics, inverse)
        if not self.by:
            return self.data.with_columns(expressions[inverse])
        statistics = statistics.lazy() if isinstance(self.data, pl.LazyFrame) else statistics
        joined = self.data.join(statistics, self.by, "left", maintain_order="left")
        return joined.select(*expressions[inverse], *self.by)

    def _applying(self, statistics: Any, inverse: bool) -> list[Any]:
        find = pl.col if self.by else statistics.row(0, named=True).get
        expressions = []
        for name in self.names:
            x, scale = pl.col(name), find(f"{name}s")
            if self.method == "maxabs":
                expressions.append(x * scale if inverse else x / scale)
            else:
                center = find(f"{name}c")
                expressions.append(x * scale + center if inverse else (x - center) / scale)
        return expressions

    def fit_and_apply(self) -> Any:
        x, (center, scale) = pl.col(self.names), self.expressions
        if self.by:
            center, scale = None if center is None else center.over(self.by), scale.over(self.by)
        return self.data.with_columns((x if center is None else x - center) / scale)

    def keep_first_row(self) -> None:
        self.data = self.data.head(1)

    def to_numpy(self, result: Any) -> np.ndarray:
        return result.select(self.names).to_numpy()


class LazyPolars(Polars):
    def __init__(self, table: Table, method: str) -> None:
        super().__init__(table, method)
        self.data = self.data.lazy()

    def finish(self, result: Any) -> Any:
        return result.collect()


class Xarray(Line):
    def __init__(self, table: Table, method: str) -> None:
        super().__init__(table, method)
        coords = {name: ("time", labels) for name, labels in table.keys.items()}
        self.data = xr.DataArray(table.values, coords, ("time", "x"))
        self.by = next(iter(table.keys), None)
        self.fit_options |= {"dim": "time", "by": self.by}
        if table.where is not None:
            self.options = {"where": xr.DataArray(table.where, dims=self.data.dims)}

    @property
    def values(self) -> Any:
        return self.data

    def statistic(self, name: str, values: Any) -> Any:
        if self.options:
            values = values.where(self.options["where"])
        options = {"dim": "time", "skipna": self.has_nulls or bool(self.options)}
        if name == "weighted":
            weights = xr.DataArray(self.table.weights, dims="time")
            if self.by is None:
                return values.weighted(weights).mean(**options)
            total = (values * weights).groupby(self.by).sum(**options)
            return total / (values.notnull() * weights).groupby(self.by).sum("time")
        values = values.groupby(self.by) if self.by else values
        if name == "quartiles":
            quartiles = values.quantile([0.25, 0.5, 0.75], **options)
            return [quartiles.isel(quantile=at, drop=True) for at in range(3)]
        return getattr(values, name)(**options)

    def for_each_row(self, statistic: Any) -> Any:
        return statistic.sel({self.by: self.data[self.by]}) if self.by else statistic

    def apply(self, center: Any, scale: Any, inverse: bool = False) -> Any:
        result = super().apply(center, scale, inverse)
        return result.where(self.options["where"], self.data) if self.options else result

    def keep_first_row(self) -> None:
        self.data, self.options = self.data[0], {}


class XarrayOnDask(Xarray):
    def __init__(self, table: Table, method: str) -> None:
        super().__init__(table, method)
        # xarray takes quantiles only along a dimension that is one chunk.
        dim = "x" if method in ("robust", "mad") else "time"
        chunked = self.data.variable.chunk({dim: -(-self.data.sizes[dim] // 8)})
        self.data = self.data.copy(data=chunked.data.persist())  # The labels stay in memory.

    def fit(self) -> tuple[Any, Any]:
        import dask

        return dask.compute(*super().fit())

    def for_each_row(self, statistic: Any) -> Any:
        # Dask takes minutes to index a lazy array by shuffled labels.
        return super().for_each_row(statistic.compute() if self.by else statistic)

    def finish(self, result: Any) -> Any:
        return result.compute()
