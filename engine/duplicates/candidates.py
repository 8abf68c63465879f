"""Which pictures may be copies: those of like fingerprint, and those that keypoints vote for."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ids
from engine.duplicates import fingerprints
from engine.duplicates.comparison import ALIKE
from engine.keypoints import Keypoints
from engine.keypoints.index import KeypointIndex
from store.neighbours import nearest

MOST_CANDIDATES = 8  # for a picture, so that a crowd of like frames costs no more for each
_CROWDED = 0.995  # cosine
_VOTERS = 64  # a picture's strongest keypoints
_LEAST_VOTES = 1.5


@dataclass(frozen=True, eq=False)
class Gallery:
    """The fingerprints of some indexed pictures."""

    ids: Ids
    vectors: Floats
    invariants: Floats

    @classmethod
    def of(cls, ids: Ids, packed: list[bytes]) -> Self:
        vectors = fingerprints.unpack(packed)
        return cls(ids, vectors, fingerprints.invariants(vectors))

    def among(self, ids: Ids) -> Self:
        kept = np.isin(self.ids, ids)
        return type(self)(self.ids[kept], self.vectors[kept], self.invariants[kept])

    def like(self, queries: Floats) -> tuple[list[list[int]], NDArray[np.bool_]]:
        """For each fingerprint, the ids of those that may be the same picture, likeliest first.

        Also whether it is in a crowd: so many are all but equal to it that no others are needed.
        """
        if not len(self.ids):
            return [[] for _ in queries], np.zeros(len(queries), bool)
        rows = nearest(self.invariants, fingerprints.invariants(queries), MOST_CANDIDATES + 1)
        cosines = np.stack(
            [fingerprints.cosines(queries, self.vectors[it]).max(axis=1) for it in rows.T], axis=1
        )
        crowded = (cosines * (rows >= 0)).min(axis=1) >= _CROWDED
        order = np.argsort(-cosines, axis=1, kind="stable")
        found = np.take_along_axis(self.ids[rows] * (rows >= 0) * (cosines >= ALIKE), order, axis=1)
        return [[id for id in ids if id] for ids in found.tolist()], crowded


def voted(
    index: KeypointIndex, keypoints: Keypoints, allowed: Ids | None = None, *, every: bool = False
) -> list[int]:
    """The ids of the pictures that the strongest keypoints, or `every` one, vote for."""
    voters = keypoints if every else keypoints.strongest(_VOTERS)
    # Identical files each take a place.
    ids, votes = index.candidates(voters, 4 * MOST_CANDIDATES, allowed)
    return ids[votes >= _LEAST_VOTES].tolist()


def interleaved(first: list[int], second: list[int]) -> list[int]:
    """In turns, so that the screens of one app do not crowd out the photo that one shows."""
    return [id for ids in itertools.zip_longest(first, second) for id in ids if id]
