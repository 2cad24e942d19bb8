"""Checks the center and scale that a user gives to `Scaler`, and aligns them by their labels."""

from collections.abc import Iterable
from typing import Any

from .._core.dimensions import Dims
from .._core.features import Axis, Features
from .._core.text import label_text, listed, repeated, text_attribute
from .._inputs.arrays import unmasked
from .._inputs.kinds import Kind, is_pandas_series, kind_of, refuse_quantity
from .._scaling.parameters import Parameters
from .._sources.xarray.coordinates import aligned_values, dims_of


def given_parameters(
    center: Any, scale: Any, axis: Axis, names: Any
) -> tuple[Features, Parameters]:
    units = _units_of(center, scale)
    center, scale, names, dims = _aligned(center, scale, names)
    centers, scales = unmasked(center, "center"), unmasked(scale, "scale")
    if centers.ndim and scales.ndim and centers.shape != scales.shape:
        raise ValueError(
            f"center and scale must have the same shape, got {centers.shape} and {scales.shape}"
        )
    features = Features.declared(axis, centers.shape or scales.shape, names)
    return features._replace(dims=dims, units=units), Parameters.given(centers, scales)


def _aligned(center: Any, scale: Any, names: Any) -> tuple[Any, Any, Any, Dims | None]:
    """Return the center and scale in one order, and the features' names and dimensions."""
    refuse_quantity(center, "center")
    refuse_quantity(scale, "scale")
    if isinstance(names, Iterable) and not isinstance(names, str | dict):
        names = list(names)
    if kind_of(center) is Kind.XARRAY and center.ndim:
        scale = aligned_values(scale, center, range(center.ndim), "scale")
        return center, scale, names, dims_of(center, center.dims, ("example",))
    if kind_of(scale) is Kind.XARRAY and scale.ndim:
        center = aligned_values(center, scale, range(scale.ndim), "center")
        return center, scale, names, dims_of(scale, scale.dims, ("example",))
    order = _labels_of(center) or _labels_of(scale)
    if order is None:
        return center, scale, names, None
    if isinstance(names, list) and not set(order).isdisjoint(names):
        order = names  # Names that are none of the labels would rename the features instead.
    names = order if names is None else names
    return _in_order(center, order), _in_order(scale, order), names, None


def _labels_of(values: Any) -> list[str] | None:
    return [label_text(label) for label in values.index] if is_pandas_series(values) else None


def _in_order(values: Any, order: list[str]) -> Any:
    if (labels := _labels_of(values)) is None:
        return values
    if unmatched := sorted(set(labels) ^ set(order)) or repeated(labels):
        raise ValueError(
            "center, scale and any feature_names must have the same labels, once each, but not "
            f"{listed(unmatched)}: pass .to_numpy() to go by position"
        )
    return values.set_axis(labels).loc[order]


def _units_of(center: Any, scale: Any) -> str | None:
    """Return the "units" attribute, if the center or the scale is a DataArray that has one."""
    arrays = [values for values in (center, scale) if kind_of(values) is Kind.XARRAY]
    units = {text_attribute(array.attrs.get("units")) for array in arrays} - {None}
    if len(units) > 1:
        raise ValueError("center and scale differ in their units: convert one of them")
    return units.pop() if units else None
