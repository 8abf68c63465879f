"""The inverted file of all keypoints: written from the catalog, and kept in step by readers."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ids
from engine.keypoints.points import STORED, Keypoints
from engine.keypoints.voting import vote
from store.catalog import Catalog
from store.errors import LookalikeError
from store.lock import holder
from store.records import KEYPOINTS, Snapshot, SnapshotDetails
from store.snapshots import DamagedSnapshotError, Draft, Files
from store.vectors import BinaryIndex, VectorWriter
from store.view import View

_FILE = "keypoints.faiss"
_LIST = 192  # codes in a list, at least: with fewer, finding it costs more than scanning it
_FEWEST_BITS, _MOST_BITS = 8, 16
_LARGEST_TIER = 50_000  # pictures, in about 400 MB. Any more wait to be published
_BLOCK = 512
_LARGE, _STALE_SECONDS = 10_000, 5.0


def write(view: View, draft: Draft, earlier: Files | None) -> tuple[int, SnapshotDetails]:
    """Update the earlier generation while its number of lists still suits, or else start afresh.

    Returns the last change that the file reflects, and what it holds.
    """
    count, changes = view.covered(KEYPOINTS), 0
    index = BinaryIndex(earlier.array(_FILE)) if earlier else None
    if earlier and index and index.key_bits == _key_bits(count):
        _, added = view.changes(KEYPOINTS, earlier.snapshot.sequence)
        changes = earlier.snapshot.details.changes + len(added)
    else:
        index, added = BinaryIndex.empty(_key_bits(count)), view.described(KEYPOINTS)
    writer = VectorWriter(index, added, draft.folder)
    for codes, labels in _entries(view, added):
        writer.add(codes, labels)
    writer.write(draft.file(_FILE))
    return view.header.sequence, SnapshotDetails(count, changes=changes)


def index_of(view: View) -> KeypointIndex:
    """The keypoints as of a view, or a little later. Threads share them without a lock.

    While a large index is being built they may be some seconds old: catching up costs many
    searches' time, so a thread does that.

    Raises `DamagedSnapshotError` if the published file cannot be used.
    """
    folder = view.tables.folder
    cache = _cache(folder)
    index, catching_up = cache.latest, cache.thread and cache.thread.is_alive()
    fresh = catching_up or time.monotonic() - cache.updated < _STALE_SECONDS
    busy = view.covered(KEYPOINTS) >= _LARGE and holder(folder)
    if not (busy and fresh and index and index.origin[0] == view.index_id):
        return current_index(view)
    if not catching_up:
        cache.thread = threading.Thread(target=_catch_up, args=[folder])
        cache.thread.start()
    return index


def _catch_up(folder: Path) -> None:
    # A search meets any error itself, once the cache is stale.
    with contextlib.suppress(LookalikeError), Catalog(folder).read() as view:
        current_index(view)


def current_index(view: View) -> KeypointIndex:
    """The same, but never older than the view."""
    folder, snapshot = view.tables.folder, view.snapshot(KEYPOINTS)
    cache, origin = _cache(folder), (view.index_id, snapshot)
    index = cache.latest
    if not index or index.origin != origin:
        try:
            published = snapshot and BinaryIndex(Files(folder, KEYPOINTS, snapshot).array(_FILE))
        except DamagedSnapshotError:
            # A newer generation may just have replaced it. Its candidates serve as well.
            with Catalog(folder).read() as newer:
                if newer.snapshot(KEYPOINTS) == snapshot:
                    raise
                return current_index(newer)
        published = published or BinaryIndex.empty(_key_bits(view.covered(KEYPOINTS)))
        index = KeypointIndex(origin, snapshot.sequence if snapshot else 0, published)
    index = index.advanced(view)
    for part in (index.published, *(tier for tier, _ in index.tiers)):
        _ = part.sizes  # counted now, and not in the next search
    cache.latest, cache.updated = index, time.monotonic()
    return index


@dataclass(frozen=True, eq=False)
class KeypointIndex:
    """The published file, and the changes since in a few ever smaller tiers."""

    origin: tuple[str, Snapshot | None]  # the index's id, and its published file
    sequence: int  # the last change that it reflects
    published: BinaryIndex
    tiers: tuple[tuple[BinaryIndex, Ids], ...] = ()  # each overrides earlier ones for its ids

    def candidates(
        self, query: Keypoints, count: int, allowed: Ids | None = None
    ) -> tuple[Ids, Floats]:
        """The pictures that are likeliest to share something with a query, and their scores.

        A score counts the like points that agree on a map, less for those that many pictures
        have. Chance seldom gives more than 2.5.

        Parameters
        ----------
        query
            The time is in proportion to its points. `query.strongest(64)` finds copies.
        count
            The most to return. A longer answer starts with the shorter one.
        allowed
            The ids to choose from, if not all.
        """
        named = [ids for _, ids in self.tiers] + ([] if allowed is None else [allowed])
        mask = np.full(max((ids.max(initial=0) for ids in named), default=0) + 2, allowed is None)
        if allowed is not None:
            mask[allowed] = True
        parts = []
        for tier, changed in reversed(self.tiers):
            parts.append((tier, mask.copy()))
            mask[changed] = False
        ids, scores = vote(query, [(self.published, mask), *reversed(parts)])
        return ids[:count], scores[:count]

    def advanced(self, view: View) -> KeypointIndex:
        """With the changes since. They take in any tier that is not much larger, so few remain."""
        sequence, changed = view.changes(KEYPOINTS, self.sequence)
        if not len(changed):
            return self
        tiers = list(self.tiers)
        while tiers and len(tiers[-1][1]) <= 4 * len(changed):
            changed = np.union1d(tiers.pop()[1], changed)
        tier = self.published.emptied()
        for codes, labels in _entries(view, changed[-_LARGEST_TIER:]):
            tier.add(codes, labels)
        return dataclasses.replace(self, sequence=sequence, tiers=(*tiers, (tier, changed)))


class _Cache:
    latest: KeypointIndex | None = None
    updated = 0.0
    thread: threading.Thread | None = None


@functools.lru_cache(4)
def _cache(folder: Path) -> _Cache:
    return _Cache()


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
