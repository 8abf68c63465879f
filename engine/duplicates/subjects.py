"""A picture that is being compared, with all that is read of it on the way."""

import contextlib
import io
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import Self

import cv2
import numpy as np

from engine.arrays import Floats, Pixels
from engine.duplicates import fingerprints
from engine.duplicates.difference import grey, resized
from engine.duplicates.metadata import Metadata, read_metadata
from engine.errors import UnreadableImageError
from engine.imaging import decode
from engine.keypoints import Keypoints
from engine.runtime.threads import one_thread
from store.records import Record, digest_of
from store.view import View

_SHARPNESS_SIDE = 1024  # pixels


@dataclass(eq=False)
class Subject:
    thumbnail: Pixels
    fingerprint: Floats
    keypoints: Keypoints | None
    size: tuple[int, int]  # width and height
    taken: datetime | None
    read: Callable[[], bytes | None]  # the file's content, if it can be had

    @classmethod
    def indexed(cls, view: View, record: Record) -> Self:
        """It stays valid after the view is closed."""
        pixels = pixels_of(view.thumbnail(record.id))
        [vector] = fingerprints.unpack(
            [view.fingerprint(record.id) or fingerprints.fingerprint(pixels)]
        )
        keypoints = next(map(Keypoints.unpack, view.keypoints([record.id])[1]), None)
        paths = [view.path(twin) for twin in view.records_with(record.digest)]
        read = partial(_content, paths, record)
        return cls(pixels, vector, keypoints, (record.width, record.height), record.taken, read)

    @cached_property
    def content(self) -> bytes | None:
        return self.read()

    @cached_property
    def metadata(self) -> Metadata | None:
        """None if the file cannot be read."""
        with contextlib.suppress(Exception):  # decoders raise errors of every kind
            return read_metadata(self.content) if self.content else None
        return None

    def pixels(self, long_side: int) -> Pixels:
        if not self.content:
            raise UnreadableImageError("the file has gone")
        return decode(self.content, long_side).pixels

    @one_thread()
    def sharpness(self) -> float:
        """The strength of fine detail for its contrast, on the file if that can be read."""
        try:
            pixels = self.pixels(_SHARPNESS_SIDE)
        except UnreadableImageError:
            pixels = self.thumbnail
        size = np.multiply(pixels.shape[1::-1], _SHARPNESS_SIDE / max(pixels.shape[:2]))
        luma = resized(grey(pixels), size, cv2.INTER_LINEAR).astype(np.float32)
        luma = cv2.GaussianBlur(luma, (5, 5), 1)  # or noise would count as detail
        return float(cv2.Laplacian(luma, cv2.CV_32F).std() / (luma.std() + 1))


def pixels_of(thumbnail: bytes | None) -> Pixels:
    """One black pixel if there is none."""
    jpeg = np.frombuffer(thumbnail or b"\0", np.uint8)
    pixels = cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)
    return np.zeros((1, 1, 3), np.uint8) if pixels is None else np.asarray(pixels)


def _content(paths: Iterable[bytes], record: Record) -> bytes | None:
    """From the first of some files that still holds what was indexed."""
    for path in paths:
        with contextlib.suppress(OSError):
            if os.path.isfile(path) and os.path.getsize(path) == record.size:
                with open(path, "rb") as file:
                    content = file.read()
                if digest_of(io.BytesIO(content)) == record.digest:
                    return content
    return None
