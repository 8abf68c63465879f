"""Damage is done to copies of one catalog, whose every value is known."""

import os
import shutil

import numpy as np
import pytest

from store.catalog import Catalog
from store.errors import DamagedIndexError, LookalikeError
from store.pages import PageFile
from store.records import KEYPOINTS, Content, File
from store.salvage import examine, salvage
from store.writer import Writer
from tests.store.conftest import killed_at, start

pytestmark = pytest.mark.filterwarnings("ignore:This process.*fork:DeprecationWarning")

PAGE = os.sysconf("SC_PAGESIZE")


def random_content(random):
    regions = {"m": (random.bytes(900), random.bytes(60))}
    thumbnail, keypoints = random.bytes(6000), random.bytes(300)
    return Content(random.bytes(16), 4, 3, "png", None, thumbnail, regions, keypoints, "", b"print")


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """Files and keyed pictures with fields, after edits and removals that leave stale pages."""
    folder, random = tmp_path_factory.mktemp("sound"), np.random.default_rng(0)
    with Writer.open(folder) as writer:
        start(writer)
        for numbers in (range(60), range(60, 120), range(0, 120, 7), range(3, 120, 11)):
            with writer.edit() as edit:
                for number in numbers:
                    made, fields = random_content(random), {"name": random.bytes(20).hex()}
                    if number % 5:
                        file = File(1, b"%d/%d" % (number % 3, number), 1, 10**18)
                        edit.set_fields(edit.put(file, made), fields)
                    else:
                        edit.put_item(f"key {number}", random.bytes(9), made, fields)
                edit.remove(numbers[-1])
                edit.mark_distinct(random.bytes(16), random.bytes(16))
    return folder


def dump(folder):
    with Catalog(folder).read() as view:
        pictures = {
            it.id: (it, view.fields(it.id), view.original(it), view.content(it))
            for it in view.records()
        }
        for id, (_, fields, *_) in pictures.items():
            assert view.select(where={"name": [fields["name"]]}).tolist() == [id]
        return pictures, view.distinct_pairs(), view.roots(), view.methods(), view.last_id()


def damaged_copy(sound, folder, offset, noise):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(sound, folder)
    with open(folder / "data.mdb", "r+b") as file:
        file.seek(offset)
        file.write(noise)
    return folder


def parts(content):
    return [content.thumbnail, content.regions, content.keypoints, content.fingerprint]


def check_salvage(folder, expected):
    """Nothing but contents is lost, nothing is wrong, and each loss is reported. Returns those."""
    before = (folder / "data.mdb").read_bytes()
    saved = salvage(folder)
    assert (examine(folder), saved.lost) == ([], [])
    assert (folder / saved.damaged_file).read_bytes() == before
    pictures, *rest = dump(folder)
    assert (pictures.keys(), rest) == (expected[0].keys(), list(expected[1:]))
    for id, (*facts, made) in pictures.items():
        *true_facts, true = expected[0][id]
        assert facts == true_facts
        assert all(not it or it == was for it, was in zip(parts(made), parts(true), strict=True))
        assert (made != true) == (id in saved.incomplete)
    return saved.incomplete


def page_kinds(sound):
    """The pages in use, by the part that they play."""
    with PageFile(sound / "data.mdb") as file:
        commit = file.commits[0]
        roots = [tree.root for tree in file.directory(commit.tables.root).values() if tree.entries]
        used = set(range(file.pages)) - file.free_pages()
        return [0, 1, commit.tables.root, commit.free.root, *roots], sorted(used)


def test_any_page_may_be_overwritten(sound, tmp_path):
    expected, random = dump(sound), np.random.default_rng(1)
    vital, used = page_kinds(sound)
    for page in [*vital, *random.choice(used, 25, replace=False).tolist()]:
        noise = random.bytes(PAGE) if page % 3 else bytes(PAGE)
        folder = damaged_copy(sound, tmp_path / "copy", page * PAGE, noise)
        assert examine(folder), page
        incomplete = check_salvage(folder, expected)
        with PageFile(sound / "data.mdb") as file:
            small = [node for node in file.leaf(page) if node.large is None]
        assert len(incomplete) <= max(len(small), page not in vital), page


def test_a_flipped_bit_is_found_or_harmless(sound, tmp_path):
    expected, random = dump(sound), np.random.default_rng(2)
    whole, (vital, _) = (sound / "data.mdb").read_bytes(), page_kinds(sound)
    for page in random.choice(vital[2:], 25):
        offset = page * PAGE + int(random.choice([*range(24), *range(PAGE - 60, PAGE)]))
        flipped = bytes([whole[offset] ^ 1 << int(random.integers(8))])
        folder = damaged_copy(sound, tmp_path / "copy", offset, flipped)
        if examine(folder):
            check_salvage(folder, expected)
        else:
            assert dump(folder) == expected


def test_a_reader_is_told_of_a_damaged_value(sound, tmp_path):
    signature = dump(sound)[0][2][3].regions["m"][0]
    damaged = (sound / "data.mdb").read_bytes().replace(signature, signature[::-1])
    with Catalog(damaged_copy(sound, tmp_path / "copy", 0, damaged)).read() as view:
        assert len(view.signatures("m", [1, 3])[0]) == 2
        with pytest.raises(DamagedIndexError, match="lookalike verify"):
            view.signatures("m", [1, 2, 3])
        with pytest.raises(DamagedIndexError):
            view.content(view.record(2))


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.7, 0.95])
def test_a_short_file_gives_up_what_it_has_and_nothing_stale(sound, tmp_path, share):
    folder = shutil.copytree(sound, tmp_path / "copy")
    os.truncate(folder / "data.mdb", int((folder / "data.mdb").stat().st_size * share))
    (folder / "writer.lock").write_text("1")  # as a killed build leaves it
    with pytest.raises(DamagedIndexError):
        Catalog(folder)
    assert examine(folder)
    saved = salvage(folder)
    assert examine(folder) == []
    assert len(list(folder.glob("originals/*/*"))) == len(list(sound.glob("originals/*/*")))
    assert saved.images >= 100 * (share > 0.9)
    true = {record.digest: made for record, *_, made in dump(sound)[0].values()}
    with Catalog(folder).read() as view:
        assert (view.roots(), view.methods(), view.last_id()) == dump(sound)[2:]
        for record in view.records():
            assert record.key is None or view.original(record)
            if record.digest in true:
                pairs = zip(parts(view.content(record)), parts(true[record.digest]), strict=True)
                assert all(not it or it == was for it, was in pairs)
            else:  # an earlier version, whose file the next build must read
                assert view.column("stamp")[record.id] == 0


def test_salvage_keeps_stamps_and_leaves_every_signature_to_be_published(sound, tmp_path):
    folder = damaged_copy(sound, tmp_path / "copy", 0, bytes(PAGE))
    salvage(folder)
    with Catalog(sound).read() as before, Catalog(folder).read() as after:
        assert np.array_equal(after.column("stamp"), before.column("stamp"))
        assert after.index_id != before.index_id
        for method in ("m", KEYPOINTS):
            assert np.array_equal(after.changes(method, 0)[1], before.select())


def test_salvage_may_be_killed(sound, tmp_path):
    expected = dump(sound)
    for step in range(0, 1000, 9):
        folder = damaged_copy(sound, tmp_path / "copy", 0, bytes(PAGE))
        killed = killed_at(step, lambda: salvage(tmp_path / "copy"), ["rewriting"])
        if examine(folder):
            salvage(folder)
        assert dump(folder) == expected
        if not killed:
            break
    assert step > 20


def test_salvage_waits_for_no_build(sound, tmp_path):
    folder = shutil.copytree(sound, tmp_path / "copy")
    with Writer.open(folder), pytest.raises(LookalikeError, match="is writing"):
        salvage(folder)
