"""What the four scalers share. The public attributes are their only fitted state."""

from typing import Any

import numpy as np

from .._scaling.parameters import Formula
from . import _dense, _sparse
from ._base import OnKernels

Coefficients = tuple[Any, Any, Formula]  # center, scale, and what to do with them


class Linear(OnKernels):
    def _coefficients(self, inverse: bool, dtype: np.dtype[Any]) -> Coefficients:
        raise NotImplementedError

    def _run_on_kernels(self, X: Any, inverse: bool, **copy: Any) -> Any:
        """`copy` holds StandardScaler's argument of that name."""
        copies = self.copy if copy.get("copy") is None else copy["copy"]  # type: ignore[attr-defined]
        if (array := self._later_data(X, inverse, copies)) is None:
            return self._run_the_original(X, inverse, **copy)
        center, scale, formula = self._coefficients(inverse, array.dtype)
        width = array.shape[1]
        if not {np.size(center), np.size(scale)} <= {1, width}:
            # The inverse checks no width: let it fail as it does.
            return self._run_the_original(X, inverse, **copy)
        parameters = np.zeros((3, width))
        parameters[0], parameters[2] = center, scale
        name = "" if inverse else "X"
        if not isinstance(array, np.ndarray):
            in_place = not copies and array.data.flags.writeable and array is X
            return _sparse.apply(array, parameters, formula, in_place=in_place, input_name=name)
        in_place = _dense.may_overwrite(array, X, copies)
        return _dense.apply(array, parameters, formula, in_place=in_place, input_name=name)
