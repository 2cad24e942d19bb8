"""The files of one record. docs/architecture.md says in which order they are written, and why."""

import os
import shutil
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, NoReturn

import numpy as np

from ..._core.types import Array
from ..._saving.archives import read_archive, write_archive
from ..._saving.state import State
from ..._scaling.outcome import UnfinishedRunError
from .flushing import flush_folder
from .places import Place

VERSION = 1
_PROGRESS = struct.Struct("<Q??II")


class Progress(NamedTuple):
    done: int = 0  # how many pieces have been written
    is_begun: bool = False  # whether the next may be partly written; the record has its result
    has_mask: bool = False  # whether that result has one
    checksum_of_done: int = 0
    checksum_with_begun: int = 0


class Record:
    """A folder that is filled under another name, so that it appears and disappears whole."""

    def __init__(self, path: str) -> None:
        self.path, self.draft = Path(path), Path(f"{path}.draft")
        self.exists = os.path.lexists(path)

    def _file(self, name: str) -> Path:
        return (self.path if self.exists else self.draft) / name

    def has_scaler(self) -> bool:
        return os.path.isfile(self.path / "scaler.npz")

    def start_draft(self, call: State, scaler: State) -> None:
        self.discard_draft()
        self.draft.mkdir(0o700)  # it will hold values of the data, which may be private
        self.write_state("call", call | {"version": VERSION})
        self.write_state("scaler", scaler)

    def publish(self) -> None:
        os.rename(self.draft, self.path)
        self.exists = True
        # A power cut must not leave changed data without a record.
        for folder in (self.path, self.path.parent, self.path.parent.parent):
            flush_folder(folder)

    def remove(self) -> None:
        # A kill after the renaming leaves no trace, so the slow deletions come before it.
        for name in ("piece", "first"):
            self._file(name).unlink(missing_ok=True)
        os.rename(self.path, self.draft)
        self.exists = False

    def discard_draft(self) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)

    def write_state(self, name: str, state: State) -> None:
        write_archive(state, self._file("new.npz"))
        os.replace(self._file("new.npz"), self._file(f"{name}.npz"))

    def read_state(self, name: str) -> State:
        with self._reading():
            return read_archive(self._file(f"{name}.npz"))

    def read_call(self) -> State:
        call = self.read_state("call")
        if call.get("version") != VERSION:
            self.refuse("was written by another version of fastnorm: finish the run with that one")
        return call

    def write_progress(self, progress: Progress) -> None:
        """It is one small write, which a kill cannot cut in two."""
        packed = _PROGRESS.pack(*progress)
        with self._overwriting("progress") as file:
            file.write(_with_checksum(packed))
            if progress.is_begun:  # a power cut must not leave the data ahead of its record
                file.flush()
                getattr(os, "fdatasync", os.fsync)(file.fileno())

    def read_progress(self) -> Progress:
        with self._reading():
            content = self._file("progress").read_bytes()
            if content != _with_checksum(packed := content[: _PROGRESS.size]):
                raise ValueError("its progress has a wrong checksum")
            return Progress(*_PROGRESS.unpack(packed))

    def write_arrays(self, name: str, arrays: Iterable[Array]) -> None:
        with self._overwriting(name) as file:
            for array in arrays:
                file.write(bytes_of(array).data)

    def read_arrays(self, name: str, buffers: Iterable[Array]) -> None:
        """Fill arrays in C order with what `write_arrays` wrote."""
        with self._reading(), open(self._file(name), "rb") as file:
            for buffer in buffers:
                if file.readinto(bytes_of(buffer).data) != buffer.nbytes:
                    raise ValueError(f"its file {name!r} is cut short")

    def _overwriting(self, name: str) -> BinaryIO:
        """The file keeps its length, and so its room on a disk that fills up."""
        path = self._file(name)
        return path.open("r+b") if path.exists() else path.open("wb")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # zipfile alone has half a dozen kinds
            self.refuse(f"is damaged or cannot be read ({error})")

    def refuse(self, trouble: str) -> NoReturn:
        raise UnfinishedRunError(
            f"the record {self.path} of an unfinished in-place run {trouble}. The data may be "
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
            f"{place.title} is half transformed, by an in-place run that was stopped. To finish "
            f"it, make the same call again: {text}, where X is {call['part']} {place.path}"
            f"{call['manner']}, opened as it was then.{hint} The run's record is {self.path}: "
            "delete that only if you have restored or replaced the data"
        )


def bytes_of(array: Array) -> Array:
    """A view of its bytes if it is in C order, or else a copy."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _with_checksum(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(4, "little")
