"""The inverted file against brute force, through additions, changes, removals and publishing."""

import numpy as np
import pytest

from engine.keypoints import Keypoints
from engine.keypoints.index import index_of
from indexer.building import publishing
from store import vectors
from store.records import KEYPOINTS, Content, File
from store.vectors import BinaryIndex, VectorWriter
from store.writer import Writer


def points(seed):
    random = np.random.default_rng(seed)
    codes = random.integers(2**64, size=300, dtype=np.uint64)
    return Keypoints(384, 384, codes, random.integers(2**32, size=300, dtype=np.uint32))


def test_a_written_file_finds_what_brute_force_finds(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "_SPILL_ENTRIES", 700)
    random = np.random.default_rng(0)
    codes = random.integers(2**14, size=4000, dtype=np.uint64)
    labels = np.arange(4000) // 100 << 32 | np.arange(4000)
    index, dropped = BinaryIndex.empty(4), np.array([3, 7])
    for name, rows in (("first", range(0, 2000, 500)), ("second", range(2000, 4000, 500))):
        writer = VectorWriter(index, dropped, tmp_path)
        for row in rows:
            writer.add(codes[row : row + 500], labels[row : row + 500])
        with (tmp_path / name).open("wb") as file:
            writer.write(file)
        index = BinaryIndex(np.fromfile(tmp_path / name, np.uint8))
    queries = codes[:50]
    found = index.within(queries, (queries % 16).astype(np.int64), 3)
    distances = np.bitwise_count(queries[:, None] ^ codes)
    near = (
        (distances <= 3) & (queries[:, None] % 16 == codes % 16) & ~np.isin(labels >> 32, dropped)
    )
    assert set(zip(*found, strict=True)) == {
        (a, distances[a, b], labels[b]) for a, b in np.argwhere(near)
    }


def test_readers_follow_every_change_whenever_it_is_published(tmp_path):
    random, held, seeds = np.random.default_rng(1), {}, iter(range(1000))  # name -> id, seed
    with Writer.open(tmp_path) as writer:
        with writer.edit() as edit:
            root = edit.add_root(b"/photos")
        gone = []
        for step in range(24):
            with writer.edit() as edit:
                for name in random.integers(60, size=random.choice([1, 2, 30])).tolist():
                    id, seed = held.pop(name, (None, None))
                    gone += [] if id is None else [seed]
                    if id and random.random() < 0.3:
                        edit.remove(id)
                        continue
                    seed = next(seeds)
                    content = Content(
                        b"%16d" % seed, 384, 384, "png", None, b"", {}, points(seed).pack()
                    )
                    edit.put(File(root.id, b"%d" % name, 1, seed), content)
                    held[name] = edit.id_in(root.id, b"%d" % name), seed
            if step % 8 == 5:
                publishing.refresh(writer)
            with writer.catalog.read() as view:
                index = index_of(view)
                assert len(index.tiers) <= 4
            for id, seed in list(held.values())[-6:]:
                ids, scores = index.candidates(points(seed), 5)
                assert (ids.tolist(), scores[0]) == ([id], pytest.approx(300, abs=5))
                assert index.candidates(points(seed).mirrored, 5, np.array([id]))[0].tolist() == [
                    id
                ]
                assert not len(index.candidates(points(seed), 5, np.array([id + 1]))[0])
            assert not any(len(index.candidates(points(seed), 5)[0]) for seed in gone[-6:])
        with writer.catalog.read() as view:
            assert view.snapshot(KEYPOINTS).details.changes
