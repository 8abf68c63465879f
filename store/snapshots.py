"""The files of a method's shortlist: written under a new name, checked, then published in LMDB."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import xxhash
from msgspec.structs import replace
from numpy.typing import DTypeLike, NDArray

from store.errors import LookalikeError
from store.records import KEYPOINTS, Snapshot, SnapshotDetails
from store.writer import Writer, explained

FOLDER = "shortlists"
_LAYOUT = 1  # raised whenever the files change in meaning, so that a build writes them anew
_SAMPLES, _SAMPLE_BYTES = 128, 65536


class DamagedSnapshotError(LookalikeError):
    """A published file is missing, or is not the one that was published."""


class Files:
    """One published generation. A file is mapped, once it proves to be the right one."""

    def __init__(self, index: Path, method: str, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._folder = _folder(index, method, snapshot.generation)

    def array(self, name: str, dtype: DTypeLike = np.uint8, thorough: bool = False) -> np.ndarray:
        """A file's content. Of a large one, only samples are compared unless `thorough`."""
        path = self._folder / name
        if self.snapshot.details.layout != _LAYOUT:
            raise DamagedSnapshotError(f"{path} was written by another version")
        size, sampled, whole = self.snapshot.details.files[name]
        try:
            content = _mapped(path)
        except OSError as error:
            raise DamagedSnapshotError(f"cannot read {path}: {error.strerror}") from None
        digest, expected = (_digest, whole) if thorough else (_sampled_digest, sampled)
        if len(content) != size or digest(content) != expected:
            raise DamagedSnapshotError(f"{path} is not the file that this index published")
        return content.view(dtype)

    def problems(self, thorough: bool) -> list[str]:
        found = []
        for name in self.snapshot.details.files:
            try:
                self.array(name, thorough=thorough)
            except DamagedSnapshotError as error:
                found.append(str(error))
        return found


class Draft:
    """The next generation, which no reader sees until `publish`."""

    def __init__(self, writer: Writer, method: str, generation: int) -> None:
        self._writer, self._method, self._generation = writer, method, generation
        self.folder = _folder(writer.catalog.folder, method, generation)
        self._files: dict[str, IO[bytes]] = {}
        self._closer = contextlib.ExitStack()

    @classmethod
    @contextlib.contextmanager
    def open(cls, writer: Writer, method: str) -> Iterator["Draft"]:
        with writer.publishing():
            sweep(writer)
            with writer.catalog.read() as view:
                last = view.snapshot(method)
            draft = cls(writer, method, last.generation + 1 if last else 1)
            try:
                with explained(writer.catalog.folder), draft._closer:
                    draft.folder.mkdir(parents=True)
                    yield draft
            finally:
                sweep(writer)

    def file(self, name: str) -> IO[bytes]:
        """A file to append to."""
        if name not in self._files:
            self._files[name] = self._closer.enter_context((self.folder / name).open("wb"))
        return self._files[name]

    def publish(self, sequence: int, details: SnapshotDetails) -> None:
        files = {}
        for name, file in self._files.items():
            file.flush()
            os.fsync(file.fileno())
            content = _mapped(self.folder / name)
            files[name] = file.tell(), _sampled_digest(content), _digest(content)
        snapshot = Snapshot(
            self._generation, sequence, replace(details, layout=_LAYOUT, files=files)
        )
        self._writer.publish(self._method, snapshot)


def sweep(writer: Writer) -> None:
    """Delete every generation that is not published. Readers keep what they have mapped."""
    index = writer.catalog.folder
    with writer.publishing(), writer.catalog.read() as view:
        published = {
            _folder(index, method, snapshot.generation)
            for method in (*view.methods(), KEYPOINTS)
            if (snapshot := view.snapshot(method))
        }
        for folder in set(index.glob(f"{FOLDER}/*.generation-*")) - published:
            shutil.rmtree(folder, ignore_errors=True)


def _folder(index: Path, method: str, generation: int) -> Path:
    return index / FOLDER / f"{method}.generation-{generation}"


def _mapped(path: Path) -> NDArray[np.uint8]:
    empty = not path.stat().st_size  # which cannot be mapped
    return np.empty(0, np.uint8) if empty else np.asarray(np.memmap(path, np.uint8, "r"))


def _digest(content: NDArray[np.uint8]) -> int:
    return xxhash.xxh3_64_intdigest(content.data)


def _sampled_digest(content: NDArray[np.uint8]) -> int:
    """Reads all of a file of up to 8 MiB, and no more than that of any."""
    digest = xxhash.xxh3_64()
    for start in range(0, len(content), max(_SAMPLE_BYTES, len(content) // _SAMPLES)):
        digest.update(content[start : start + _SAMPLE_BYTES].data)
    return digest.intdigest()
