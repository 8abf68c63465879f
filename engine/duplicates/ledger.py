"""What has been compared, and what came of it.

Each content has a row, under its digest: its candidates, with their verdicts once those are needed.
So a moved or identical file costs nothing, and a removed one drops out. A process keeps what it
finds in memory, until a writer stores it with `save`; a read-only index answers all the same.
"""

import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import msgspec
import numpy as np

from engine.duplicates import fingerprints
from engine.duplicates.candidates import MOST_CANDIDATES, Gallery, interleaved, voted
from engine.duplicates.comparison import Kind, Verdict, compare
from engine.duplicates.files import Inode
from engine.duplicates.subjects import Subject, pixels_of
from engine.keypoints import Keypoints
from engine.keypoints.index import current_index
from engine.progress import Progress, tracked
from store.edit import Edit
from store.records import FINGERPRINTS, KEYPOINTS
from store.view import View

Digest: TypeAlias = bytes
Pair: TypeAlias = tuple[Digest, Digest]
Read: TypeAlias = Callable[[], AbstractContextManager[View]]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_RULES = b"\x03"  # raise it whenever a pair would get another verdict
_BLOCK = 256  # pictures for each view: an open one can hold up the writer
_MOST_GLANCES = 100_000
_THREADS = min(os.cpu_count() or 1, 4)  # each may hold two photos at full size


class Row(msgspec.Struct, array_like=True, gc=False):
    """A content's candidates, likeliest first, and then whatever else it was compared with."""

    others: dict[Digest, Verdict | None] = {}
    voted: bool = True  # false if it had no keypoints yet
    crowded: bool = False  # whether all its candidates are all but equal to it
    sharpness: float | None = None

    def pack(self) -> bytes:
        return _RULES + msgspec.msgpack.encode(self)

    @staticmethod
    def unpack(packed: bytes | None) -> "Row | None":
        """None if it was written under other rules."""
        return _decode_row(packed[1:]) if packed and packed.startswith(_RULES) else None


_decode_row = msgspec.msgpack.Decoder(Row).decode
_ALONE = Row().pack()


@dataclass
class Memory:
    """What this process has found of one index, and not stored."""

    rows: dict[Digest, Row] = field(default_factory=dict)
    fingerprints: dict[int, tuple[Digest, bytes]] = field(default_factory=dict)
    verdicts: dict[Pair, Verdict] = field(default_factory=dict)  # of contents that have no row
    # A search's quick verdicts. In a row, they would change what its earlier pages had folded.
    glances: dict[Pair, Verdict] = field(default_factory=dict)
    gallery: tuple[object, Gallery] | None = None

    @property
    def is_saved(self) -> bool:
        return not (self.rows or self.fingerprints)

    def save(self, edit: Callable[[], AbstractContextManager[Edit]]) -> None:
        """Store it in short transactions, each of which `edit` opens."""
        for block in blocks(list(self.fingerprints), 16 * _BLOCK):
            with edit() as transaction:
                for id in block:
                    digest, packed = self.fingerprints[id]
                    if (record := transaction.record(id)) and record.digest == digest:
                        transaction.put_fingerprint(id, packed)
            for id in block:
                del self.fingerprints[id]
        for digests in blocks(sorted(self.rows), 16 * _BLOCK):
            with edit() as transaction:
                for digest in digests:
                    transaction.put_verdicts(digest, self.rows[digest].pack())
            for digest in digests:
                del self.rows[digest]


def memory_of(view: View) -> Memory:
    return _memory(view.tables.folder, view.index_id)


@functools.lru_cache(maxsize=4)
def _memory(*index: object) -> Memory:
    return Memory()


def gallery_of(read: Read, progress: Progress | None = None) -> Gallery:
    """Every picture's fingerprint. Those that a build did not store come from the thumbnails."""
    with read() as view:
        memory, state = memory_of(view), (view.header.sequence, view.last_id(), view.count())
        if (cached := memory.gallery) and cached[0] == state:
            return cached[1]
        ids, packed = view.fingerprints()
        lacking = view.lacking(FINGERPRINTS).tolist()
    made: dict[int, bytes] = {}
    for block in tracked(blocks(lacking), "Reading thumbnails", progress):
        with read() as view:
            made |= {id: found for id in block if (found := fingerprint_of(view, id))}
    gallery = Gallery.of(np.append(ids, np.fromiter(made, np.int64)), [*packed, *made.values()])
    memory.gallery = state, gallery
    return gallery


def fingerprint_of(view: View, id: int) -> bytes | None:
    """None if the picture has gone."""
    if (stored := view.fingerprint(id)) or not (record := view.record(id)):
        return stored
    made = memory_of(view).fingerprints
    entry = made.get(id)
    if not entry or entry[0] != record.digest:
        entry = made[id] = record.digest, fingerprints.fingerprint(pixels_of(view.thumbnail(id)))
    return entry[1]


class Ledger:
    """The rows of an index, for one job. `ids` gives a picture that has each content."""

    def __init__(
        self, read: Read, ids: Mapping[Digest, int], stored: Mapping[Digest, bytes | None]
    ) -> None:
        self._read = read
        self._ids = ids
        self._stored = stored
        with read() as view:
            self._memory = memory_of(view)
        self.rows = {
            digest: row
            for digest, packed in stored.items()
            if packed != _ALONE and (row := Row.unpack(packed))
        } | {digest: row for digest in ids if (row := self._memory.rows.get(digest))}

    def has(self, digest: Digest) -> bool:
        """Whether a content's candidates have been sought."""
        return digest in self.rows or self._stored.get(digest) == _ALONE

    def seek(self, digests: Iterable[Digest], progress: Progress | None) -> None:
        """Find the candidates, in the whole index, of those contents that have none yet."""
        new = [it for it in digests if not self.has(it) or self._has_gained_keypoints(it)]
        self._seek(new, self._ids, progress)

    def seek_among(self, digests: Collection[Digest], progress: Progress | None) -> None:
        """Add candidates from among some contents, where others may have crowded those out."""
        full = (it for it, row in self.rows.items() if len(row.others) >= MOST_CANDIDATES)
        short = [
            it
            for it in full
            if it in digests and any(other not in digests for other in self.rows[it].others)
        ]
        self._seek(short, digests, progress)

    def _seek(
        self, new: list[Digest], among: Collection[Digest], progress: Progress | None
    ) -> None:
        if not new:
            return
        owners = {self._ids[digest]: digest for digest in among}
        allowed = np.array(list(owners)) if len(among) < len(self._ids) else None
        gallery = gallery_of(self._read, progress).among(np.array(list(owners)))
        queries = gallery.among(np.array([self._ids[digest] for digest in new]))
        found, crowded = gallery.like(queries.vectors)
        like = dict(zip(queries.ids.tolist(), found, strict=True))
        in_crowds = set(queries.ids[crowded].tolist())

        def seek_block(block: Sequence[int]) -> None:
            with self._read() as view:
                index = current_index(view)
                found, packed = view.keypoints(block)
            points = dict(zip(found.tolist(), map(Keypoints.unpack, packed), strict=True))
            for id in block:
                others = like[id]
                if id in points and id not in in_crowds:
                    others = interleaved(others, voted(index, points[id], allowed))
                digests = dict.fromkeys(owners[it] for it in others if it != id and it in owners)
                row = Row(
                    dict.fromkeys([*digests][:MOST_CANDIDATES]), id in points, id in in_crowds
                )
                if allowed is not None:
                    row.others |= self.rows[owners[id]].others
                self.rows[owners[id]] = self._memory.rows[owners[id]] = row

        for _ in in_threads(seek_block, blocks(list(like)), "Searching", progress):
            pass

    def stored_verdict(self, first: Digest, second: Digest) -> Verdict | None:
        if verdict := self._own_verdict(first, second):
            return verdict
        return (verdict := self._own_verdict(second, first)) and verdict.reversed()

    def verdict(self, first: Digest, second: Digest, *, thorough: bool = True) -> Verdict:
        """The stored one, unless the files can now confirm it."""
        stored = self.stored_verdict(first, second)
        if stored and (stored.confirmed or not thorough or not self._are_there(first, second)):
            return stored
        glances = self._memory.glances
        if not thorough and (glance := glances.get((first, second))):
            return glance
        one, two = self._subject(first), self._subject(second)
        if not (one and two):
            return Verdict(Kind.DIFFERENT)
        verdict = compare(one, two, thorough=thorough)
        if not thorough:
            if len(glances) >= _MOST_GLANCES:
                glances.clear()
            glances[first, second] = verdict
            return verdict
        # With a copy in both rows, a search can tell a picture's copies from its own row.
        if self.has(second) and (verdict.is_copy or self._own_verdict(second, first)):
            self._own_row(second).others[first] = verdict.reversed()
        if self.has(first):
            self._own_row(first).others[second] = verdict
        else:
            self._memory.verdicts[first, second] = verdict
        return verdict

    def sharpness(self, digest: Digest) -> float:
        if (row := self.rows.get(digest)) and row.sharpness is not None:
            return row.sharpness
        subject = self._subject(digest)
        sharpness = subject.sharpness() if subject else 0
        if subject and subject.content and self.has(digest):
            self._own_row(digest).sharpness = sharpness
        return sharpness

    def _has_gained_keypoints(self, digest: Digest) -> bool:
        return (
            digest in self.rows
            and not self.rows[digest].voted
            and self._ids[digest] in self._with_keypoints
        )

    @functools.cached_property
    def _with_keypoints(self) -> set[int]:
        with self._read() as view:
            return set(view.described(KEYPOINTS).tolist())

    def _own_verdict(self, first: Digest, second: Digest) -> Verdict | None:
        row = self.rows.get(first)
        return row.others.get(second) if row else self._memory.verdicts.get((first, second))

    def _own_row(self, digest: Digest) -> Row:
        """One that is about to be changed."""
        row = self._memory.rows[digest] = self.rows.setdefault(digest, Row())
        return row

    def _are_there(self, *digests: Digest) -> bool:
        with self._read() as view:
            files = [
                [(view.path(it), it) for it in view.records_with(digest)] for digest in digests
            ]
        return all(any(Inode.of(*file) for file in twins) for twins in files)

    def _subject(self, digest: Digest) -> Subject | None:
        with self._read() as view:
            record = next(view.records_with(digest), None)
            return Subject.indexed(view, record) if record else None


def stored_copies(view: View, id: int, distinct: set[frozenset[Digest]]) -> list[int]:
    """The pictures that are identical to one, or copies of it by stored verdicts.

    A copy of an edited copy may be another picture, as in a collage, so a chain ends at an edit.
    """
    unsaved = memory_of(view).rows
    family = [(record.digest, True)] if (record := view.record(id)) else []
    seen, ids = {digest for digest, _ in family}, []
    for digest, is_same in family:
        twins = [twin.id for twin in view.records_with(digest)]
        ids += twins
        row = twins and is_same and (unsaved.get(digest) or Row.unpack(view.verdicts(digest)))
        for other, verdict in list(row.others.items()) if row else ():
            marked = {frozenset((it, other)) for it in (digest, family[0][0])} & distinct
            if verdict and verdict.is_copy and not marked and other not in seen:
                family.append((other, verdict.kind >= Kind.SAME))
                seen.add(other)
    return [other for other in ids if other != id]


def in_threads(
    work: Callable[[_Item], _Result], items: Sequence[_Item], stage: str, progress: Progress | None
) -> Iterator[_Result]:
    """OpenCV, Pillow and FAISS let other threads run meanwhile."""
    pool = ThreadPoolExecutor(_THREADS)
    try:
        for future in tracked([pool.submit(work, item) for item in items], stage, progress):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def blocks(items: Sequence[_Item], size: int = _BLOCK) -> list[Sequence[_Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
