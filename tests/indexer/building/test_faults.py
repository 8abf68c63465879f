import os
import resource
import shutil

import pytest

import engine
import indexer
from engine.errors import LookalikeError
from store.snapshots import Draft

pytestmark = [
    pytest.mark.usefixtures("miniature"),
    pytest.mark.filterwarnings("ignore:This process.*fork:DeprecationWarning"),
]


@pytest.fixture
def built(archive, miniature):
    archive.fill(30)
    archive.build()
    return archive


def published(index, name):
    [path] = index.glob(f"shortlists/*/{name}")
    return path


def flip_a_bit(path, _):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "missing": lambda path, _: path.unlink(),
    "all missing": lambda path, _: shutil.rmtree(path.parents[1]),
    "empty": lambda path, _: os.truncate(path, 0),
    "short": lambda path, _: os.truncate(path, path.stat().st_size - 9),
    "foreign": lambda path, other: shutil.copy(published(other, path.name), path),
    "rotten": flip_a_bit,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_bad_faiss_file_gives_no_wrong_hit_and_is_rebuilt_without_photos(built, damage):
    for seed in range(30):
        built.write(f".other/{seed}.png", 100 + seed)
    built.build(built.root / ".other", index=(other := built.folder / "other"))
    shutil.rmtree(built.root / ".other")
    files, query = built.files(), built.picture(5)

    damage(published(built.index, "signatures.pooled.faiss"), other)
    assert "damaged" in built.check_search(files, query).notes[0]
    assert built.counts() == {"unchanged": 30}
    assert not built.check_search(files, query).notes

    damage(published(built.index, "signatures.regions.faiss"), other)
    built.root.rename(built.folder / "away")
    verdict = indexer.verify(built.index)
    assert verdict.sound
    assert any("signatures.regions.faiss" in line for line in verdict.repaired)
    assert not indexer.verify(built.index).repaired
    assert not built.check_search(files, query).notes


def test_verify_says_so_when_it_may_not_repair(built, monkeypatch):
    published(built.index, "signatures.pooled.faiss").unlink()
    copy = shutil.copytree(built.index, built.folder / "copy")
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not bind root
    diagnosis = indexer.verify(copy)
    assert not diagnosis.sound
    assert "may only read" in diagnosis.problems[-1]


@pytest.mark.parametrize("room", [0, 10_000, 150_000])
def test_a_disk_that_fills_under_the_catalog_leaves_the_last_good_state(built, room):
    before = built.files()
    for seed in range(30, 150):
        built.write(f"new/{seed}.png", seed)

    def build_on_a_small_disk():
        limit = (built.index / "data.mdb").stat().st_size + room
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        with pytest.raises(LookalikeError, match="if the disk is full"):
            built.build()

    assert built.in_child(build_on_a_small_disk) == 0
    held = built.held(*built.files().values())
    assert before.items() <= held.items() < built.files().items()
    built.check_search(held, built.picture(3))
    assert built.counts() == {"added": 150 - len(held), "unchanged": len(held)}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_disk_that_fills_under_a_faiss_file_keeps_the_published_ones(built, monkeypatch):
    kept, open_file = published(built.index, "signatures.pooled.faiss"), Draft.file

    def file_on_a_full_disk(draft, name):
        if name == kept.name:
            (draft.folder / name).symlink_to("/dev/full")
        return open_file(draft, name)

    for seed in range(30, 34):
        built.write(f"new/{seed}.png", seed)
    with monkeypatch.context() as patch:
        patch.setattr(Draft, "file", file_on_a_full_disk)
        with pytest.raises(LookalikeError, match=r"No space left.*if the disk is full"):
            built.build()
    assert published(built.index, kept.name) == kept
    assert not built.check_search(built.files(), built.picture(33)).notes
    assert built.counts() == {"unchanged": 34}
    assert published(built.index, kept.name) != kept


def test_a_read_only_index_is_searched_and_left_untouched(built, monkeypatch):
    def state():
        return {path: path.stat().st_mtime_ns for path in [copy, *copy.rglob("*")]}

    copy = shutil.copytree(built.index, built.folder / "copy")
    before = state()
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not bind root
    collection = engine.open_collection(copy)
    assert not built.check_search(built.files(), built.picture(3), collection).notes
    assert indexer.verify(copy).sound
    assert state() == before
