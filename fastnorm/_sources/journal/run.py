"""The steps of an in-place run on a file, from taking its lock to removing its record."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..._core.pieces import Values
from ..._core.types import Array, Region
from ..._saving.state import State
from ..._scaling.outcome import Call, Outcome, UnfinishedRunError
from ..._scaling.transform import Transform
from ..stores.interrupts import ctrl_c_held
from ..stores.regions import Regions, buffer_view
from ..stores.store import Store
from .checksums import checksum_of_piece
from .flushing import Flusher
from .locks import Lock
from .places import Place
from .record import Progress, Record, bytes_of
from .refusals import refuse_in_place, refuse_running, refuse_unfinished


class Journal:
    """Keeps a record in step with a writer's `outcome`. Each piece's result goes into the record
    before it goes into the data, so a write that was cut short can simply be made again."""

    # These are set by `claimed`, for a new record.
    call: Call
    description: State
    arguments: State

    def __init__(self, place: Place, target: Store, outcome: Outcome) -> None:
        self.place, self.target, self.outcome = place, target, outcome
        self.record, self.progress = Record(place.record), Progress()
        self.lock, self.flusher = Lock(place.record), Flusher(place)
        self.first_checksum: int | None = None  # of the first piece, as this call found it
        self.wrote_first_piece = self.is_finished = False
        self.recorded_events = 0
        outcome.record = place.record
        if not self.record.exists and (danger := target.danger_in_place(place.path)):
            refuse_in_place(place, danger)

    @contextmanager
    def claimed(self, call: Call, description: State, arguments: State) -> Iterator[State | None]:
        """Keep other calls away from the data. Gives the saved scaler of a run to finish."""
        self.call, self.description, self.arguments = call, description, arguments
        if self.first_checksum is None:
            self.first_checksum = self._checksum_of(0)
        try:
            with self._writing_record():
                if not self.lock.acquire():
                    refuse_running(self.place, self.place.record)
            # Of two runs on overlapping parts of a file, at least one sees the other's lock here.
            refuse_unfinished([self.place], unless=self.place)
            with ctrl_c_held():
                scaler = self._load()
            yield scaler
        finally:
            self._release()

    def _release(self) -> None:
        with ctrl_c_held():
            if self.lock.is_ours:
                self.record.discard_draft()
                self.lock.release()

    def _load(self) -> State | None:
        """Take up the record that is there now, if there is one."""
        record, outcome = Record(self.place.record), self.outcome
        if not record.exists:
            if self.record.exists or self.first_checksum != self._checksum_of(0):
                raise UnfinishedRunError(
                    f"there is nothing to resume: {self.place.title} has no record, and has been "
                    "changed since this call began. Another call may have finished the job"
                )
            return None
        self.record, recorded = record, record.read_call()
        if recorded["identity"] != self.description["identity"]:
            record.refuse_other_call(self.place)
        self.description, self.progress = recorded, record.read_progress()
        outcome.regions = Regions(self.target.shape, recorded["extent"], recorded["order"], 0)
        if (events := record.read_state("events")["events"]) is not None:
            outcome.events = events
        outcome.done, outcome.begun = self.progress.done, None
        if self.progress.is_begun:
            outcome.begun = (outcome.done, self._recorded_result())
        return record.read_state("scaler")

    def _recorded_result(self) -> Values:
        progress, region = self.progress, self.outcome.regions[self.progress.done]
        mask = self._new_array(region, bool) if progress.has_mask else None
        result = Values(self._new_array(region, self.target.dtype), mask)
        self.record.read_arrays("piece", self._in_memory_order(*result))
        checksum = checksum_of_piece(self._comparable(result), progress.checksum_of_done)
        if checksum != progress.checksum_with_begun:
            self.record.refuse("is damaged (its copy of a piece has a wrong checksum)")
        return result

    def start(self, transform: Transform, show_progress: bool) -> None:
        """Draft a new record, or check that the data is as the old one says."""
        if not self.record.exists:
            self._draft_record(transform)
        elif not (
            self._has_done_pieces(show_progress)
            and self._has_first_piece()
            and self._has_last_piece()
        ):
            self.record.refuse(
                f"does not belong to {self.place.title}, whose values are not those that it "
                "knows: one of the two has been changed, or a power cut has lost writes"
            )

    def _draft_record(self, transform: Transform) -> None:
        regions, record = self.outcome.regions, self.record
        self.target.flush()  # the file must open after a kill, even if it was only just made
        pieces = {
            "extent": regions.extent,
            "order": regions.order,
            "last_checksum": self._checksum_of(len(regions) - 1),
        }
        first = self._stored(regions[0])
        with self._writing_record():
            record.start_draft(self.description | pieces, self.call.scaler_state(transform))
            record.write_state("arguments", self.arguments)
            record.write_arrays("first", [first])
        self.progress = Progress()

    def _has_done_pieces(self, show_progress: bool) -> bool:
        checksum = 0
        for region in self.outcome.regions.shown(show_progress, "check", stop=self.progress.done):
            checksum = checksum_of_piece(self._stored(region), checksum)
        return checksum == self.progress.checksum_of_done

    def _has_first_piece(self) -> bool:
        """A record with no piece done would fit any data, so it also has the first piece as it
        was. A write that a kill cuts short leaves each byte either old or new."""
        outcome = self.outcome
        if outcome.done or self.wrote_first_piece or outcome.begun is None:
            return True
        found = bytes_of(self._stored(outcome.regions[0]))
        original = np.empty_like(found)
        self.record.read_arrays("first", [original])
        is_known = np.equal(found, original, out=original.view(bool))
        is_known |= found == bytes_of(self._comparable(outcome.begun[1]))
        return bool(is_known.all())

    def _has_last_piece(self) -> bool:
        """Other data may begin alike, as with padding, so the end is checked too, until reached."""
        outcome, last = self.outcome, len(self.outcome.regions) - 1
        is_reached = outcome.done + outcome.torn > last
        return is_reached or self._checksum_of(last) == self.description["last_checksum"]

    def begin_piece(self, result: Values) -> None:
        """Record the next piece's result. Only then may it be written to the data."""
        record, earlier = self.record, self.progress
        self.wrote_first_piece |= earlier.done == 0
        if earlier.is_begun:  # it came from the record
            return
        checksum = checksum_of_piece(self._comparable(result), earlier.checksum_of_done)
        progress = earlier._replace(
            is_begun=True, has_mask=result.mask is not None, checksum_with_begun=checksum
        )
        events = self.outcome.events  # so that the call that finishes can warn of them all
        event_count = 0 if events is None else int(events.sum())
        with self._writing_record():
            if not record.exists or event_count > self.recorded_events:
                record.write_state("events", {"events": events})
            record.write_arrays("piece", self._in_memory_order(*result))
            record.write_progress(progress)
            if not record.exists:
                record.publish()
        self.progress, self.recorded_events = progress, event_count
        # The record has just waited for the disk. Now the earlier pieces can have their turn.
        if progress.done:
            self.flusher.keep_going()

    def end_piece(self) -> None:
        """Record that the piece has been written, so that the next can take its place."""
        done, checksum = self.progress.done + 1, self.progress.checksum_with_begun
        self.progress = Progress(done, checksum_of_done=checksum)
        with self._writing_record():
            self.record.write_progress(self.progress)

    def finish(self) -> None:
        """Bring the data to the disk, and only then remove the record."""
        self.target.flush()
        self.flusher.finish()
        with ctrl_c_held():
            self.record.remove()
            self.is_finished = True
            self._release()  # here, Ctrl-C cannot come in between

    @contextmanager
    def _writing_record(self) -> Iterator[None]:
        try:
            with ctrl_c_held():
                yield
        except OSError as error:
            cause = f"{error.strerror}, in writing the record that an in-place run needs"
            raise OSError(error.errno, cause, self.place.record) from error

    def _checksum_of(self, index: int) -> int:
        return checksum_of_piece(self._stored(self.outcome.regions[index]), 0)

    def _stored(self, region: Region) -> Array:
        return self._comparable(self.target.read_undecoded(region))

    def _comparable(self, values: Values) -> Array:
        """The same bytes for what is written, and for what is then read back."""
        [data] = self._in_memory_order(self.target.normal_form(values))
        return data

    def _in_memory_order(self, *arrays: Array | None) -> list[Array]:
        outermost_first = self.outcome.regions.order[::-1]
        return [array.transpose(outermost_first) for array in arrays if array is not None]

    def _new_array(self, region: Region, dtype: np.dtype[np.generic] | type) -> Array:
        regions = self.outcome.regions
        return buffer_view(np.empty(math.prod(regions.extent), dtype), region, regions.order)
