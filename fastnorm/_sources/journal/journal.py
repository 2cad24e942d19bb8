"""The steps of an in-place call on a file. They work as SQLite's journal does.

Each piece's result goes into a record beside the file before it goes into the data. These are the
steps, each with what happens if the process is killed there and the call is made again.

1. Take the lock, and fit. The system lifts the lock, and nothing was written.
2. Draft the record. A draft is ignored.
3. Copy a piece's result into the record, then note that the piece is begun. The first time, rename
   the draft. Until the note the data is without the piece, and after it the record has the piece.
4. Write the piece to the data. It is written again, from the record.
5. Note that the piece is done, and go back to 3. All done pieces are checked against a checksum.
6. Flush the data, then rename the record away. Until the renaming, the next call only flushes.

Only the note in step 3 waits for the disk. It keeps the data from getting ahead of its record, so
the checksums show what a power cut has lost. To survive one, each piece would be flushed twice.
"""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..._core.outcome import Call, Outcome, UnfinishedRunError
from ..._core.pieces import Values
from ..._core.types import Array, Region
from ..._saving.state import State
from ..._scaling.transform import Transform
from ..source import Source
from ..stores.interrupts import ctrl_c_deferred
from ..stores.places import Place
from ..stores.regions import Regions, buffer_view, shape_of
from ..stores.store import Store
from .flushing import Flusher
from .guards import refuse_in_place, refuse_running, refuse_unfinished
from .locks import Lock
from .record import Progress, Record

_CHECKSUM_COLUMNS = 509  # an odd number, or the sums would miss a change of every sign


class Journal:
    """Keeps a record in step with a writer's `outcome`."""

    first_checksum: int | None = None  # of the first piece, when this call began
    wrote_first_piece = is_finished = False
    recorded_event_count = 0

    def __init__(self, source: Source, place: Place, target: Store, outcome: Outcome) -> None:
        self.source, self.place, self.target, self.outcome = source, place, target, outcome
        self.record, self.progress = Record(place.record), Progress()
        self.lock, self.flusher = Lock(place.record), Flusher(place.path)
        outcome.record = place.record
        if not self.record.exists and (danger := target.danger_in_place(place.path)):
            refuse_in_place(place, danger)

    @contextmanager
    def claimed(self, call: Call, description: State) -> Iterator[State | None]:
        """Keep other calls away from the data. Yield the saved scaler, if there is a record."""
        self.call, self.description = call, description
        is_resumed = self.first_checksum is not None  # by the `resume` of an exception
        if not is_resumed:
            self.first_checksum = self._checksum_of_region(0)
        try:
            with self._writing_record():
                if not self.lock.acquire():
                    refuse_running(self.place, self.place.record)
            # Of two calls on overlapping parts of a file, at least one sees the other's lock here.
            refuse_unfinished([self.place], unless=self.place)
            yield self._load_record(is_resumed)
        finally:
            self._release()

    @ctrl_c_deferred()
    def _release(self) -> None:
        if self.lock.is_ours:
            self.record.discard_draft()
            self.lock.release()

    @ctrl_c_deferred()
    def _load_record(self, is_resumed: bool) -> State | None:
        """Carry on from the record that is there now, if any, and return its scaler."""
        record, outcome = Record(self.place.record), self.outcome
        if not record.exists:
            is_changed = is_resumed and self.first_checksum != self._checksum_of_region(0)
            if self.record.exists or is_changed:
                raise UnfinishedRunError(
                    f"there is nothing to resume: {self.place} has no record, and has been "
                    "changed since this call began. Another call may have finished the job"
                )
            return None
        self.record = record
        recorded = record.read_call()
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
        progress, regions, dtype = self.progress, self.outcome.regions, self.target.dtype
        region = regions[progress.done]
        size = math.prod(shape_of(region))
        data_size, mask_size = size * dtype.itemsize, size if progress.has_mask else 0
        content = self.record.read_bytes("piece", data_size + mask_size)
        data, mask = content[:data_size].view(dtype), content[data_size:].view(bool)
        result = Values(
            buffer_view(data, region, regions.order),
            buffer_view(mask, region, regions.order) if progress.has_mask else None,
        )
        checksum = _checksum(self._result_bytes(result), progress.checksum_of_done)
        if checksum != progress.checksum_with_begun:
            self.record.refuse("is damaged (its copy of a piece has a wrong checksum)")
        return result

    def start(self, transform: Transform) -> None:
        """Draft a new record, or check that the data is as the old one says."""
        if not self.record.exists:
            self._draft_record(transform)
        elif not (self._done_pieces_match() and self._first_matches() and self._last_matches()):
            self.record.refuse(
                f"does not belong to {self.place}, whose values are not those that it "
                "knows: one of the two has been changed, or a power cut has lost writes"
            )

    def _draft_record(self, transform: Transform) -> None:
        regions, record = self.outcome.regions, self.record
        self.target.flush()  # the file must open after a kill, even if it was only just made
        description = self.description | {
            "part": self.place.part,
            "extent": regions.extent,
            "order": regions.order,
            "last_checksum": self._checksum_of_region(len(regions) - 1),
        }
        arguments = {name: kept.values for name, kept in self.source.options.kept.items()}
        first = self._stored_bytes(regions[0])
        with self._writing_record():
            record.start_draft(description)
            record.write_state("scaler", self.call.scaler_state(transform))
            record.write_state("arguments", arguments)
            record.write_bytes("first", [first])
        self.progress = Progress()

    def _done_pieces_match(self) -> bool:
        checksum, regions = 0, self.outcome.regions
        for region in regions.with_progress(self.source.progress, "check", stop=self.progress.done):
            checksum = _checksum(self._stored_bytes(region), checksum)
        return checksum == self.progress.checksum_of_done

    def _first_matches(self) -> bool:
        """Check the first piece, as a record with no piece done would fit any data."""
        outcome = self.outcome
        if outcome.done or self.wrote_first_piece or outcome.begun is None:
            return True
        stored = self._stored_bytes(outcome.regions[0])
        original = self.record.read_bytes("first", len(stored))
        # A write that a kill cuts short leaves each byte either old or new.
        matches = np.equal(stored, original, out=original.view(bool))
        matches |= stored == self._result_bytes(outcome.begun[1])
        return bool(matches.all())

    def _last_matches(self) -> bool:
        """Check the last piece until it is reached, as other data may begin with the same bytes."""
        last = len(self.outcome.regions) - 1
        is_reached = self.outcome.done + self.outcome.torn > last
        return is_reached or self._checksum_of_region(last) == self.description["last_checksum"]

    def begin_piece(self, result: Values) -> None:
        """Record the next piece's result. Only then may it be written to the data."""
        record, earlier = self.record, self.progress
        self.wrote_first_piece |= earlier.done == 0
        if earlier.is_begun:  # the result came from the record
            return
        checksum = _checksum(self._result_bytes(result), earlier.checksum_of_done)
        progress = earlier._replace(
            is_begun=True, has_mask=result.mask is not None, checksum_with_begun=checksum
        )
        events = self.outcome.events  # recorded so that the call that finishes can warn of them
        event_count = 0 if events is None else int(events.sum())
        with self._writing_record():
            if not record.exists or event_count > self.recorded_event_count:
                record.write_state("events", {"events": events})
            record.write_bytes("piece", (self._bytes(part) for part in result if part is not None))
            record.write_progress(progress)
            if not record.exists:
                record.publish()
        self.progress, self.recorded_event_count = progress, event_count
        # The record has just waited for the disk, so the earlier pieces can have their turn.
        if progress.done:
            self.flusher.flush_in_background()

    def end_piece(self) -> None:
        """Record that the piece has been written, so that the next can take its place."""
        done, checksum = self.progress.done + 1, self.progress.checksum_with_begun
        self.progress = Progress(done, checksum_of_done=checksum)
        with self._writing_record():
            self.record.write_progress(self.progress)

    def finish(self) -> None:
        """Flush the data to the disk, and only then remove the record."""
        self.target.flush()
        self.flusher.finish()
        with ctrl_c_deferred():
            self.record.remove()
            self.is_finished = True
            self._release()  # here, so that Ctrl-C cannot come in between

    @contextmanager
    def _writing_record(self) -> Iterator[None]:
        try:
            with ctrl_c_deferred():
                yield
        except OSError as error:
            cause = f"{error.strerror}, in writing the record that an in-place call needs"
            raise OSError(error.errno, cause, self.place.record) from error

    def _checksum_of_region(self, index: int) -> int:
        return _checksum(self._stored_bytes(self.outcome.regions[index]), 0)

    def _stored_bytes(self, region: Region) -> Array:
        return self._bytes(self.target.read_back(region))

    def _result_bytes(self, result: Values) -> Array:
        """Return the bytes that `_stored_bytes` will give once the result is written."""
        return self._bytes(self.target.normal_form(result))

    def _bytes(self, piece: Array) -> Array:
        """Return a piece's bytes in the store's order, without a copy where that is possible."""
        in_order = piece.transpose(self.outcome.regions.order[::-1])
        return np.ascontiguousarray(in_order).reshape(-1).view(np.uint8)


def _checksum(content: Array, earlier: int) -> int:
    """Add a piece's bytes to the checksum of the earlier pieces.

    A CRC of every byte is slow, so this is one of the row and column sums of a table of them."""
    table_size = len(content) - len(content) % (8 * _CHECKSUM_COLUMNS)
    table = content[:table_size].view(np.uint64).reshape(-1, _CHECKSUM_COLUMNS)
    checksum = earlier
    for part in (table.sum(0), table.sum(1), content[table_size:]):
        checksum = zlib.crc32(part.data, checksum)
    return checksum
