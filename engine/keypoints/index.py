"""The inverted file of all keypoints: written from the catalog, and kept in step by readers."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ids
from engine.keypoints.points import STORED, Keypoints
from engine.keypoints.voting import vote
from store.catalog import Catalog
from store.records import KEYPOINTS, Snapshot, SnapshotDetails
from store.snapshots import DamagedSnapshotError, Draft, Files
from store.vectors import BinaryIndex, VectorWriter
from store.view import View

_FILE = "keypoints.faiss"
_LIST = 128  # codes in a list, at least: with fewer, finding it costs more than scanning it
_FEWEST_BITS, _MOST_BITS = 8, 16
_MOST_RECENT = 20_000  # unpublished pictures that a reader holds, in about 150 MB
_BLOCK = 512


def write(view: View, draft: Draft, earlier: Files | None) -> tuple[int, SnapshotDetails]:
    """Update the earlier generation while its number of lists still suits, or else start afresh.

    Returns the last change that the file reflects, and what it holds.
    """
    count = view.covered(KEYPOINTS)
    index = BinaryIndex(earlier.array(_FILE)) if earlier else None
    if earlier and index and index.key_bits == _key_bits(count):
        _, added = view.changes(KEYPOINTS, earlier.snapshot.sequence)
    else:
        index, added = BinaryIndex.empty(_key_bits(count)), view.described(KEYPOINTS)
    writer = VectorWriter(index, added, draft.folder)
    for codes, labels in _entries(view, added):
        writer.add(codes, labels)
    writer.write(draft.file(_FILE))
    return view.header.sequence, SnapshotDetails(count)


@dataclass(frozen=True, eq=False)
class KeypointIndex:
    """The keypoints of all pictures at one moment."""

    origin: tuple[str, Snapshot | None]  # the index's id, and its published file
    published: BinaryIndex | None
    sequence: int  # the last change that it reflects
    outdated: Ids  # the pictures of which the file is wrong, or knows nothing
    recent: BinaryIndex | None = None  # those of them that still exist

    def candidates(
        self, query: Keypoints, count: int, allowed: Ids | None = None
    ) -> tuple[Ids, Floats]:
        """The pictures that are likeliest to share something with a query, and their scores.

        Args:
            query: the time is in proportion to its points. `query.strongest(64)` finds copies.
            count: the most to return. A longer answer starts with the shorter one.
            allowed: the ids to choose from, if not all.

        A score counts the like points that agree on a map. Chance seldom gives more than 2.
        """
        known = self.outdated if allowed is None else np.append(allowed, self.outdated)
        mask = np.full(known.max(initial=0) + 2, allowed is None)
        if allowed is not None:
            mask[allowed] = True
        current = mask.copy()
        current[self.outdated] = False
        parts = (self.published, current), (self.recent, mask)
        ids, scores = vote(query, [(index, mask) for index, mask in parts if index])
        return ids[:count], scores[:count]

    def advanced(self, view: View) -> KeypointIndex:
        sequence, changed = view.changes(KEYPOINTS, self.sequence)
        if not len(changed):
            return self
        outdated = np.union1d(self.outdated, changed)
        newest = outdated[-_MOST_RECENT:]
        recent = BinaryIndex.empty(_key_bits(view.covered(KEYPOINTS)))
        for codes, labels in _entries(view, newest):
            recent.add(codes, labels)
        return dataclasses.replace(self, sequence=sequence, outdated=outdated, recent=recent)


class KeypointIndexes:
    """A cache of immutable states, which threads may therefore share without a lock."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._latest: KeypointIndex | None = None

    def of(self, view: View) -> KeypointIndex:
        """Raises `DamagedSnapshotError` if the published file cannot be used."""
        snapshot = view.snapshot(KEYPOINTS)
        index, origin = self._latest, (view.index_id, snapshot)
        if not index or index.origin != origin:
            published, sequence = None, 0
            if snapshot:
                try:
                    content = Files(self._catalog.folder, KEYPOINTS, snapshot).array(_FILE)
                except DamagedSnapshotError:
                    # A newer generation may just have replaced it. Its candidates serve as well.
                    with self._catalog.read() as newer:
                        if newer.snapshot(KEYPOINTS) == snapshot:
                            raise
                        return self.of(newer)
                published, sequence = BinaryIndex(content), snapshot.sequence
            index = KeypointIndex(origin, published, sequence, np.empty(0, np.int64))
        self._latest = index = index.advanced(view)
        return index


def _key_bits(pictures: int) -> int:
    return min(max((pictures * STORED // _LIST).bit_length() - 1, _FEWEST_BITS), _MOST_BITS)


def _entries(view: View, ids: Ids) -> Iterator[tuple[NDArray[np.uint64], Ids]]:
    """Codes and their labels, a block at a time. A label holds a picture's id and a frame."""
    for start in range(0, len(ids), _BLOCK):
        found, packed = view.keypoints(ids[start : start + _BLOCK])
        if pictures := [*map(Keypoints.unpack, packed)]:
            owners = found.repeat([*map(len, pictures)]) << BinaryIndex.id_shift
            frames = np.concatenate([points.packed_frames for points in pictures])
            yield np.concatenate([points.codes for points in pictures]), owners | frames
