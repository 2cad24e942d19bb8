"""Runs a writer, so that whatever stops it the user can tell what became of the data."""

from collections.abc import Callable
from typing import Any, TypeVar

from ._engine import Fitted, either
from ._events import warn_about
from ._sources.base import Writer

AnyScaler = TypeVar("AnyScaler")


def complete(writer: Writer, scaler_of: Callable[[Fitted], AnyScaler]) -> tuple[Any, AnyScaler]:
    try:
        result = writer.run()
        fitted = writer.fit_first()
        scaler = scaler_of(fitted)
        if writer.events is not None:
            writer.task.drop_judged(writer.events, fitted.constant)
        warn_about(either(fitted.events, writer.events), writer.task.features)
        return result, scaler
    except BaseException as error:  # Ctrl-C, an I/O error, or a warning made an error
        if writer.explain(error, lambda: complete(writer, scaler_of)[0]):
            vars(error)["scaler"] = None if writer.fitted is None else scaler_of(writer.fitted)
        raise
