"""What a call has done so far. Every warning about features, and every note that tells an
exception what became of `out`, comes from here."""

from collections.abc import Callable
from typing import Any

from .._core.events import Event, describe, no_events
from .._core.features import Features
from .._core.groups import Groups
from .._core.pieces import Values
from .._core.types import ALL, Flags, Positions, as_indices
from .._core.warning import warn


def worth_reporting(
    events: Flags | None, constant: Flags, *, on_training_data: bool
) -> Flags | None:
    """The events of a transform, without those that would tell the user nothing."""
    if events is not None and on_training_data:  # the fit has reported these
        events[[Event.HELD_INFINITY, Event.ROUNDED]] = False
    elif events is not None and constant.ndim == 1:  # for groups, the job has done this
        events[Event.ROUNDED] &= ~constant  # a constant loses nothing by rounding
    return events


def warn_about(events: Flags | None, features: Features, groups: Groups | None = None) -> None:
    """Give one warning for all the events, if there are any."""
    if events is not None:
        labels = groups.shown if groups and events.ndim == 3 else ()
        if text := describe(events, features, labels):
            warn(text)


class Outcome:
    events: Flags | None = None  # of all features, in the fit and the transform

    # A job sets this before Python can raise KeyboardInterrupt, so it is always true to `out`.
    written = False
    # A store is written a box at a time: how many are done, and the last whose write was begun.
    boxes: Any = None
    done = 0
    begun: tuple[int, Values] | None = None  # its index and its result

    def __init__(self, features: Features) -> None:
        self.features = features

    @property
    def torn(self) -> bool:
        """Whether the box after those that are done may be partly written."""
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

    def explain(self, error: BaseException, resume: Callable[[], Any] | None = None) -> bool:
        """Tell the error what state `out` is in. False if the call has left it alone; otherwise
        the caller must add the scaler."""
        if self.boxes is not None:
            boxes = [self.boxes[index] for index in range(self.done + self.torn)]
            vars(error).update(done=boxes[: self.done], failed=boxes[self.done :], resume=resume)
            error.add_note(
                f"fastnorm: {self.done} of {len(self.boxes)} pieces of `out` are done"
                f"{', and the next may be partly written' if self.torn else ''}. Call this error's "
                ".resume() to finish; .scaler, .done and .failed tell the rest"
            )
        elif self.written:
            error.add_note(
                "fastnorm: `out` is wholly transformed; its scaler is this error's .scaler"
            )
        return self.boxes is not None or self.written

    def explain_without_scaler(self, error: BaseException) -> None:
        """The same for a call on data in memory that fits no scaler."""
        if self.written:
            vars(error)["scaler"] = None
            error.add_note("fastnorm: `out` is wholly transformed")
