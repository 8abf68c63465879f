"""Finds the indexed pictures that provably show what a query shows."""

from collections.abc import Callable

import cv2
import numpy as np

from engine.arrays import Doubles, Ids, Pixels
from engine.imaging.resizing import WORKING_SIZE
from engine.keypoints.alignment import mapped
from engine.keypoints.geometry import fit
from engine.keypoints.index import index_of
from engine.keypoints.points import Keypoints, detect, to_grey
from engine.keypoints.verification import Alignment, verify
from store.view import View

_FEWEST_CANDIDATES, _MOST_CANDIDATES = 16, 200
_CHANCE = 2.5  # the votes that strangers seldom pass
_PROMISING = 3.6  # votes plus the fit's score: less is not worth a look at the pixels


class Matcher:
    """One query against one state of the index. It checks each picture at most once."""

    def __init__(
        self, view: View, pixels: Pixels, corners: Doubles, tick: Callable[[], object]
    ) -> None:
        """Seek the upright box with these (4, 2) corners, which are shares of the picture's sides.

        `tick` is called before each check, and may raise to end a long search.
        """
        self._view, self._tick = view, tick
        self._alignments: dict[int, Alignment | None] = {}
        self._votes: dict[int, float] = {}
        corners = corners * pixels.shape[1::-1]
        start, end = np.floor(corners[0]).astype(int), np.ceil(corners[2]).astype(int)
        grey = to_grey(pixels)[start[1] : end[1], start[0] : end[0]]
        # A small query may be larger in its source, whose points it has only if it is enlarged.
        zoom = 2 if 2 * max(grey.shape) <= WORKING_SIZE else 1
        self._grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        self._corners = (corners - start) * zoom - 0.5
        self.keypoints = detect(self._grey, query=True)

    def candidates(self, allowed: Ids | None) -> list[int]:
        """The pictures with most votes: a few, and any more that chance would not explain."""
        ids, scores = index_of(self._view).candidates(self.keypoints, _MOST_CANDIDATES, allowed)
        count = max(_FEWEST_CANDIDATES, (scores > _CHANCE).sum())
        self._votes = dict(zip(ids[:count].tolist(), scores[:count].tolist(), strict=True))
        return list(self._votes)

    def alignment(self, id: int) -> Alignment | None:
        """The proof that an indexed picture matches, if there is one."""
        if id not in self._alignments:
            self._tick()
            self._alignments[id] = self._checked(id)
        return self._alignments[id]

    def outline(self, alignment: Alignment) -> Doubles:
        """Where the query's corners lie in a picture that matches, as shares of its sides."""
        return (mapped(alignment.homography, self._corners) + 0.5) / alignment.size

    def _checked(self, id: int) -> Alignment | None:
        _, packed = self._view.keypoints([id])
        if not packed:
            return None
        stored = Keypoints.unpack(packed[0])
        guess = fit(self.keypoints, stored, _PROMISING - self._votes.get(id, 0))
        if not (guess and (thumbnail := self._view.thumbnail(id))):
            return None
        grey = cv2.imdecode(np.frombuffer(thumbnail, np.uint8), cv2.IMREAD_GRAYSCALE)
        return verify(guess, self._grey, cv2.resize(grey, (stored.width, stored.height)))
