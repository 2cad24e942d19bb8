"""What a call has done so far. Every warning about features, and every note that tells an
exception what became of `out`, comes from here."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .._core.events import describe, no_events, warn
from .._core.features import Features
from .._core.pieces import Values
from .._core.types import ALL, Flags, Positions, as_indices
from .._groups.known_groups import Groups


def warn_about(events: Flags | None, features: Features, groups: Groups | None = None) -> None:
    """Give one warning for all the events, if there are any."""
    if events is not None:
        labels = groups.for_display if groups and events.ndim == 3 else ()
        if text := describe(events, features, labels):
            warn(text)


class UnfinishedRunError(ValueError):
    """The call was refused because of an in-place run on a file, and has written nothing."""


class Outcome:
    events: Flags | None = None  # of all features, in the fit and the transform

    # A job sets this before Python can raise KeyboardInterrupt, so it is always true to `out`.
    written = False
    # A store is written a region at a time: how many are done, and the last whose write was begun.
    regions: Any = None
    done = 0
    begun: tuple[int, Values] | None = None  # its index and its result
    record: str | None = None  # the path of the record that an in-place run on a file keeps

    def __init__(self, features: Features) -> None:
        self.features = features

    @property
    def torn(self) -> bool:
        """Whether the region after those that are done may be partly written."""
        return self.begun is not None and self.begun[0] == self.done

    def note(self, events: Flags | None, positions: Positions = ALL) -> None:
        """Add the events of some features. Several threads may do so at once."""
        if events is None:
            return
        if events.ndim == 3:  # a fit by groups has an axis more, and is the first to be noted
            self.events = events
            return
        table = vars(self).setdefault("events", no_events(self.features.size))
        event, feature = events.nonzero()
        overall = table if table.ndim == 2 else table[:, -1]
        overall[event, as_indices(positions, self.features.size)[feature]] = True

    def explain(self, error: BaseException, scaler: Any, resume: Any = None) -> None:
        """Tell the error what state `out` is in, unless the call has left it alone."""
        if isinstance(error, UnfinishedRunError):
            return
        if self.regions is not None or self.written:
            vars(error)["scaler"] = scaler
        if self.regions is not None:
            regions = [self.regions[index] for index in range(self.done + self.torn)]
            vars(error).update(
                done=regions[: self.done], failed=regions[self.done :], resume=resume
            )
            error.add_note(
                f"fastnorm: {self.done} of {len(self.regions)} pieces of `out` are done"
                f"{', and the next may be partly written' if self.torn else ''}. Call this error's "
                ".resume() to finish; .scaler, .done and .failed tell the rest"
            )
            if self.record and os.path.lexists(self.record):
                error.add_note(f"Or make the same call again, later: its record is {self.record}")
        elif self.written:
            rest = "" if scaler is None else "; its scaler is this error's .scaler"
            error.add_note(f"fastnorm: `out` is wholly transformed{rest}")


class Call(NamedTuple):
    function: str  # as a new process would name it; the record's path takes the place of {record}
    options: Mapping[str, Any]  # as the user would pass them
    settings: object  # what decides the result: the Transform, or all that a method holds
    scaler_state: Callable[[Any], dict[str, Any]]  # gives what the record saves
    arguments: str = "X"  # those before the options; {scaler} is the path of the saved state
