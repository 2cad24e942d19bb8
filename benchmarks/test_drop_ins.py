"""The drop-ins on little data, beside scikit-learn."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pytest

from fastnorm import preprocessing as ours
from sklearn import preprocessing as theirs

from .conftest import Turns


def fit_anew(scaler: type, X: Any) -> Any:
    return scaler().fit_transform(X)


@pytest.mark.parametrize("name", ["Standard", "MinMax", "MaxAbs", "Robust"])
@pytest.mark.parametrize("held", ["an array", "a frame"])
@pytest.mark.parametrize("call", ["transform", "fit_transform"])
def test_drop_ins(turns: Turns, noise: np.ndarray, call: str, held: str, name: str) -> None:
    X = noise[:20_000].reshape(-1, 20)
    X = X if held == "an array" else pd.DataFrame(X).add_prefix("c")
    contenders = {}
    for label, module in (("scikit-learn", theirs), ("fastnorm", ours)):
        scaler = getattr(module, f"{name}Scaler")
        one_row = partial(scaler().fit(X).transform, X[:1])
        contenders[label] = one_row if call == "transform" else partial(fit_anew, scaler, X)
    case = f"`{name}Scaler.{call}`, {'one row' if call == 'transform' else '1,000×20'} of {held}"
    turns(contenders, repeats=30, table="drop-ins", case=case)
