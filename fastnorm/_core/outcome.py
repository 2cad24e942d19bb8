"""Tracks the warnings that a call owes, and how much of `out` it has written."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .events import describe, no_events, warn
from .features import Features
from .pieces import Values
from .types import ALL, Flags, Positions, as_indices


def warn_about(events: Flags | None, features: Features, groups: Any = None) -> None:
    """Give one warning for all the events, if there are any."""
    if events is None:
        return
    labels = groups.for_display if groups and events.ndim == 3 else ()
    if text := describe(events, features, labels):
        warn(text)


class UnfinishedRunError(ValueError):
    """The call has written nothing, because an in-place call on the same file has not finished."""


class Call(NamedTuple):
    """A public call that overwrites a file, described so that a new process can repeat it."""

    function: str  # Its name. The path of the file's record takes the place of {record}.
    options: Mapping[str, Any]  # These are as the user would pass them.
    settings: object  # All that decides the result: the transform, or the method's options.
    scaler_state: Callable[[Any], dict[str, Any]]  # Gives what the record saves of a transform.
    arguments: str = "X"  # Those before the options. {scaler} is the path of the saved state.


class Outcome:
    events: Flags | None = None  # Those of all features, in the fit and the transform.
    # A job sets this before Python can raise KeyboardInterrupt, so it is always true to `out`.
    written = False

    # A store is written a region at a time.
    regions: Any = None
    done = 0  # How many regions have been written.
    begun: tuple[int, Values] | None = None  # The index and result of the last to be begun.
    record: str | None = None  # The path of the record that an in-place call on a file keeps.

    def __init__(self, features: Features) -> None:
        self.features = features

    @property
    def torn(self) -> bool:
        """Tell whether the region after those that are done may be partly written."""
        return self.begun is not None and self.begun[0] == self.done

    def note(self, events: Flags | None, positions: Positions = ALL) -> None:
        """Add the events of the features at these positions."""
        if events is None:
            return
        if events.ndim == 3:  # A fit by groups has an axis more, and is the first to be noted.
            self.events = events
            return
        if self.events is None:
            self.events = no_events(self.features.size)
        event, feature = np.divmod(np.flatnonzero(events), events.shape[1])  # `nonzero` is slower.
        overall = self.events if self.events.ndim == 2 else self.events[:, -1]
        overall[event, as_indices(positions, self.features.size)[feature]] = True

    def explain(self, error: BaseException, scaler: Any, resume: Any = None) -> None:
        """Add to an exception what state `out` is in, unless the call has left it alone."""
        if isinstance(error, UnfinishedRunError):
            return
        if self.regions is not None:
            done = [self.regions[index] for index in range(self.done)]
            failed = [self.regions[self.done]] if self.torn else []
            vars(error).update(scaler=scaler, done=done, failed=failed, resume=resume)
            partly = ", and the next may be partly written" if self.torn else ""
            error.add_note(
                f"fastnorm: {self.done} of {len(self.regions)} pieces of `out` are done{partly}. "
                "Call this error's .resume() to finish; .scaler, .done and .failed tell the rest"
            )
            if self.record and os.path.lexists(self.record):
                error.add_note(f"Or make the same call again, later: its record is {self.record}")
        elif self.written:
            vars(error).update(scaler=scaler)
            hint = "" if scaler is None else "; its scaler is this error's .scaler"
            error.add_note(f"fastnorm: `out` is wholly transformed{hint}")
