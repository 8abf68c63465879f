"""What a worker does: from files to everything that the index keeps of them."""

import io
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, cast

import numpy as np
import pillow_heif
from PIL import AvifImagePlugin

from engine.arrays import Bytes, Pixels, keep_freed_memory
from engine.errors import LookalikeError, UnreadableImageError
from engine.imaging import Picture, decode, encode_jpeg
from engine.imaging.label_maps import pack_label_map
from engine.methods import load_method
from engine.methods.base import Description
from engine.networks import Tokens, cpu
from engine.networks.checkpoint import Checkpoint
from indexer.files.reading import FileChangedError, open_unchanged
from indexer.workers.messages import Encode, Outcome, Reserve, Task, Unreadable
from store.records import Content, MethodRecord, digest_of

if TYPE_CHECKING:
    from engine.methods.semantic import Semantic

LARGE_PICTURE = 25_000_000  # pixels

_Regions = dict[str, tuple[bytes, bytes]]

# There is a worker on every core already.
pillow_heif.options.DECODE_THREADS = AvifImagePlugin.DEFAULT_MAX_THREADS = 1


class Describer:
    def __init__(self, methods: Mapping[str, MethodRecord], parent: Connection) -> None:
        self._parent = parent
        self._has_gpu = True  # until the parent says otherwise
        self._methods = {name: load_method(name, made.parameters) for name, made in methods.items()}
        for name, method in self._methods.items():
            if method.version != methods[name].version:
                raise LookalikeError(
                    f"a worker has another version of {name}: install the same Lookalike everywhere"
                )

    def warm_up(self) -> None:
        """Load kernels and models now, so that no file is blamed for the wait."""
        keep_freed_memory()
        blocks = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
        for method in self._methods.values():
            method.describe_many([blocks.repeat(8, axis=0).repeat(8, axis=1)])

    def describe(self, tasks: Sequence[Task]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        decoded: list[tuple[Task, Picture, _Regions]] = []
        for task in tasks:
            try:
                picture, digest = self._read(task)
            except FileChangedError:
                outcomes.append(None)
            except OSError as error:
                outcomes.append(Unreadable(error.strerror or str(error), lasting=False))
            except UnreadableImageError as error:
                outcomes.append(Unreadable(str(error), lasting=not _is_passing(error.__cause__)))
            else:
                regions: _Regions = {}
                decoded.append((task, picture, regions))
                facts = picture.width, picture.height, picture.format, picture.taken
                outcomes.append(Content(digest, *facts, encode_jpeg(picture.pixels), regions))

        for name in self._methods:
            wanting = [entry for entry in decoded if name in entry[0].methods]
            if not wanting:
                continue
            self._parent.send(Reserve(0))
            try:
                described = self._describe(name, [picture.pixels for _, picture, _ in wanting])
            except Exception as error:
                if len(tasks) == 1:
                    return [Unreadable(f"method {name} failed on it: {error!r}")]
                return [outcome for task in tasks for outcome in self.describe([task])]
            for (_, _, regions), (signature, labels) in zip(wanting, described, strict=True):
                regions[name] = signature.pack(), pack_label_map(labels)
        return outcomes

    def _describe(self, name: str, pictures: Sequence[Pixels]) -> list[Description]:
        method = self._methods[name]
        if name == "semantic":  # by name, so that other builds need not import it
            return cast("Semantic", method).describe_many(pictures, self._encode)
        return method.describe_many(pictures)

    def _encode(self, checkpoint: Checkpoint, squares: Bytes) -> list[Tokens]:
        if self._has_gpu:
            self._parent.send(Encode(checkpoint, squares))
            if tokens := self._parent.recv():
                return tokens
            self._has_gpu = False
        return cpu.encode(checkpoint, squares)

    def _read(self, task: Task) -> tuple[Picture, bytes]:
        opened = (
            open_unchanged(task.path, task.size, task.mtime_ns)
            if task.data is None
            else io.BytesIO(task.data)
        )
        with opened as file:
            return decode(file, reserve=self._reserve), digest_of(file)

    def _reserve(self, pixels: int) -> None:
        if pixels > LARGE_PICTURE:
            self._parent.send(Reserve(pixels))
            self._parent.recv()


def _is_passing(cause: BaseException | None) -> bool:
    """Whether decoding was stopped by the machine or the network, and not by the file."""
    return isinstance(cause, MemoryError) or (isinstance(cause, OSError) and bool(cause.errno))
