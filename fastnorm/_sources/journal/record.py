"""The record of an in-place call: a folder of the files below. journal.py writes them.

call.npz       what the call was, and how it cuts the data into regions
scaler.npz     the saved state of its scaler
arguments.npz  its labels and weights
events.npz     what it has to warn of so far
first          the first piece as it was before the call
piece          the result of the latest piece that was begun, followed by its mask
progress       a `Progress`, followed by its checksum
"""

import json
import os
import shutil
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, NoReturn

import numpy as np

from ..._core.outcome import UnfinishedRunError
from ..._core.types import Array
from ..._saving.state import State
from ..stores.places import Place
from .flushing import flush_to_disk

VERSION = 1
_PROGRESS = struct.Struct("<Q??II")


class Progress(NamedTuple):
    done: int = 0  # how many pieces have been written
    is_begun: bool = False  # whether the next may be partly written; the record has its result
    has_mask: bool = False  # whether that result has a mask
    checksum_of_done: int = 0
    checksum_with_begun: int = 0


class Record:
    """A folder that is filled as a draft and renamed, so it appears and disappears atomically."""

    def __init__(self, path: str) -> None:
        self.path, self.draft = Path(path), Path(f"{path}.draft")
        self.exists = os.path.lexists(path)

    def _file(self, name: str) -> Path:
        return (self.path if self.exists else self.draft) / name

    def has_scaler(self) -> bool:
        return os.path.isfile(self.path / "scaler.npz")

    def start_draft(self, call: State) -> None:
        self.discard_draft()
        self.draft.mkdir(0o700)  # it will hold values of the data, which may be private
        self.write_state("call", call | {"version": VERSION})

    def discard_draft(self) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)

    def publish(self) -> None:
        os.rename(self.draft, self.path)
        self.exists = True
        # A power cut must not leave changed data without a record.
        for folder in (self.path, self.path.parent, self.path.parent.parent):
            flush_to_disk(folder)

    def remove(self) -> None:
        # After the renaming, a killed call looks finished. So the slow deletions come before it.
        for name in ("piece", "first"):
            self._file(name).unlink(missing_ok=True)
        os.rename(self.path, self.draft)
        self.exists = False

    def write_state(self, name: str, state: State) -> None:
        """Write a NumPy archive. All that is not an array goes into its member "json"."""
        arrays: State = {key: item for key, item in state.items() if isinstance(item, np.ndarray)}
        rest = json.dumps({key: item for key, item in state.items() if key not in arrays})
        np.savez(self._file("new.npz"), **arrays, json=np.frombuffer(rest.encode(), np.uint8))
        os.replace(self._file("new.npz"), self._file(f"{name}.npz"))

    def read_state(self, name: str) -> State:
        with self._reading(), open(self._file(f"{name}.npz"), "rb") as file, np.load(file) as npz:
            # NumPy would trust a damaged shape, and never read as far as the checksum.
            if member := npz.zip.testzip():
                raise ValueError(f"{member} has a wrong checksum")
            state: State = dict(npz)
            rest: State = json.loads(state.pop("json").tobytes())
            return state | rest

    def read_call(self) -> State:
        call = self.read_state("call")
        if call.get("version") != VERSION:
            self.refuse("was written by another version of fastnorm: finish the call with that one")
        return call

    def write_progress(self, progress: Progress) -> None:
        with self._overwriting("progress") as file:
            # This is one small write, which a kill cannot cut in two.
            file.write(_with_checksum(_PROGRESS.pack(*progress)))
            if progress.is_begun:  # a power cut must not leave the data ahead of its record
                file.flush()
                getattr(os, "fdatasync", os.fsync)(file.fileno())

    def read_progress(self) -> Progress:
        with self._reading():
            content = self._file("progress").read_bytes()
            if content != _with_checksum(content[: _PROGRESS.size]):
                raise ValueError("its progress has a wrong checksum")
            return Progress(*_PROGRESS.unpack_from(content))

    def write_bytes(self, name: str, parts: Iterable[Array]) -> None:
        with self._overwriting(name) as file:
            for part in parts:
                file.write(part.data)

    def read_bytes(self, name: str, size: int) -> Array:
        content = np.empty(size, np.uint8)
        with self._reading(), open(self._file(name), "rb") as file:
            if file.readinto(content.data) != size:
                raise ValueError(f"its file {name!r} is cut short")
        return content

    def _overwriting(self, name: str) -> BinaryIO:
        """Open a file without truncating it, so that it keeps its room on a disk that fills up."""
        path = self._file(name)
        return path.open("r+b") if path.exists() else path.open("wb")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # zipfile alone raises half a dozen types
            self.refuse(f"is damaged or cannot be read ({error})")

    def refuse(self, problem: str) -> NoReturn:
        raise UnfinishedRunError(
            f"the record {self.path} of an unfinished in-place call {problem}. The data may be "
            "partly transformed: if you have restored or replaced it, delete the record"
        )

    def refuse_other_call(self, place: Place) -> NoReturn:
        call = self.read_call()
        text = call["text"].replace("{record}", repr(str(self.path)))
        text = text.replace("{scaler}", repr(str(self.path / "scaler.npz")))
        hint = ""
        if names := " and ".join(f"`{name}`" for name in call["views"]):
            path = str(self.path / "arguments.npz")
            hint = f" The first call's {names} can be had from np.load({path!r})."
        raise UnfinishedRunError(
            f"{place} is half transformed, by an in-place call that was stopped. To finish "
            f"it, make the same call again: {text}, where X is {call['part']} {place.path}"
            f"{call['manner']}, opened as it was then.{hint} The call's record is {self.path}: "
            "delete that only if you have restored or replaced the data"
        )


def _with_checksum(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(4, "little")
