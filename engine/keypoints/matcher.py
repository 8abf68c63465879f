"""Finds the indexed pictures that provably show what a query shows."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np

from engine.arrays import Doubles, Ids, Pixels
from engine.imaging.resizing import WORKING_SIZE
from engine.keypoints.alignment import corners_of, mapped
from engine.keypoints.geometry import fit
from engine.keypoints.index import index_of
from engine.keypoints.points import Keypoints, detect, to_grey
from engine.keypoints.verification import Alignment, verify
from store.view import View

MOST_CHECKED = 200  # candidates from votes

_ALWAYS_CHECKED = 16
_CHANCE = 2.5  # the score, of votes or of a fit, that strangers seldom pass


class Matcher:
    """One query against one state of the index. It checks each picture at most once."""

    def __init__(
        self,
        view: View,
        pixels: Pixels,
        part: tuple[float, float, float, float] = (0, 0, 1, 1),
        tick: Callable[[], object] = lambda: None,
    ) -> None:
        """`part` is x, y, width and height as shares. `tick` may raise to end a long search."""
        self._view, self._tick = view, tick
        self._alignments: dict[int, Alignment | None] = {}
        size = np.array(pixels.shape[1::-1])
        start, end = np.multiply(part[:2], size), np.add(part[:2], part[2:]) * size
        (left, top), (right, bottom) = np.floor(start).astype(int), np.ceil(end).astype(int)
        grey = to_grey(pixels)[top:bottom, left:right]
        # A small query may be larger in its source, whose points it has only if it is enlarged.
        zoom = 2 if 2 * max(grey.shape) <= WORKING_SIZE else 1
        self._grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        self._corners = (corners_of(np.empty((1, 1))) + 0.5) * (end - start) + start
        self._corners = (self._corners - (left, top)) * zoom - 0.5
        self.keypoints = detect(self._grey, query=True)

    def voted(self, allowed: Ids | None = None) -> list[int]:
        """The pictures that the keypoints vote for, and that prove to match."""
        ids, scores = index_of(self._view).candidates(self.keypoints, MOST_CHECKED, allowed)
        return self.matching(ids[: max(_ALWAYS_CHECKED, (scores > _CHANCE).sum())].tolist())

    def matching(self, ids: Iterable[int]) -> list[int]:
        """Those of some pictures that prove to match."""
        return [id for id in ids if self.alignment(id)]

    def alignment(self, id: int) -> Alignment | None:
        if id not in self._alignments:
            self._tick()
            self._alignments[id] = self._checked(id)
        return self._alignments[id]

    def outline(self, id: int) -> Doubles:
        """Where the query's corners lie in a picture that matches, as shares of its sides."""
        alignment, stored = self.alignment(id), self._stored(id)
        assert alignment and stored
        return (mapped(alignment.homography, self._corners) + 0.5) / (stored.width, stored.height)

    def _stored(self, id: int) -> Keypoints | None:
        _, packed = self._view.keypoints([id])
        return Keypoints.unpack(packed[0]) if packed else None

    def _checked(self, id: int) -> Alignment | None:
        stored = self._stored(id)
        guess = stored and fit(self.keypoints, stored)
        if not (stored and guess and guess.score > _CHANCE):
            return None
        if not (thumbnail := self._view.thumbnail(id)):
            return None
        grey = cv2.imdecode(np.frombuffer(thumbnail, np.uint8), cv2.IMREAD_GRAYSCALE)
        return verify(guess, self._grey, cv2.resize(grey, (stored.width, stored.height)))
