"""Files and their names, filters, stored verdicts, `fold` and `known`."""

import os

import pytest
from PIL import Image

import indexer
from benchmarks.edits import EDITS, jpeg
from engine.duplicates import ledger
from engine.duplicates.grouping import fold
from indexer.maintenance.spares import Spares
from store.catalog import Catalog
from store.writer import Writer


@pytest.fixture
def cat(photo):
    return photo("chelsea.png")


def restart(folder):
    """Store what was found, and forget it as a new process would."""
    Spares(folder.index).save()
    ledger._memory.cache_clear()


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_one_file_under_two_names_is_not_its_own_duplicate(indexed, cat, link):
    folder = indexed({"real": cat})
    link(folder.path / "real", folder.path / "a")
    assert folder.add({"a": None}).groups() == []
    findings = folder.add({"copy": cat}).collection.duplicate_groups()
    assert (folder.spares(), len(findings.groups[0].members)) == ({"copy"}, 2)
    assert findings.space == (folder.path / "copy").stat().st_size
    assert not os.path.islink(findings.groups[0].images[0].path)


def test_a_missing_file_is_marked_and_never_the_best(indexed, cat):
    folder = indexed({"a": cat, "b": cat, "small": cat.reduce(2), "tiny": cat.reduce(3)})
    assert folder.groups()[0][0] == "a"
    (folder.path / "a").unlink()
    assert (folder.groups()[0][0], folder.spares()) == ("b", {"small", "tiny"})
    (folder.path / "b").write_bytes(b"overwritten")
    [group] = folder.collection.duplicate_groups().groups
    assert folder.name(group.images[0]) == "small"
    assert {folder.name(it.image) for it in group.members if it.missing} == {"a", "b"}
    assert folder.spares() <= {"tiny"}


def test_what_was_offline_is_confirmed_once_it_is_back(indexed, cat):
    folder = indexed({"a": cat, "drive/small": cat.reduce(2)})
    (folder.path / "drive").rename(folder.path / "away")
    assert folder.roles() == {"a": "best", "drive/small": "edited"}
    restart(folder)
    (folder.path / "away").rename(folder.path / "drive")
    assert folder.spares() == {"drive/small"}


@pytest.mark.parametrize("name", ["b.CR2", "b.MOV"])
def test_a_part_of_a_pair_is_no_spare(indexed, cat, name):
    folder = indexed({"a.jpg": cat, "b.jpg": cat, "b/b.jpg": cat.reduce(2)})
    for place in (folder.path, folder.path / "b"):
        (place / name).touch()
    assert folder.roles() == {"b.jpg": "best", "a.jpg": "identical", "b/b.jpg": "edited"}
    assert folder.spares() == {"a.jpg"}


def test_keyed_pictures_and_those_with_fields_or_in_libraries_are_no_spares(indexed, cat):
    folder = indexed({"a": cat, "b": cat, "c": cat, "My.photoslibrary/originals/d": cat})
    with Writer.shared(folder.index).edit() as edit:
        edit.set_fields(folder.id("b"), {"sku": "7"})
    indexer.put("key", (folder.path / "a").read_bytes(), index=folder.index)
    [group] = folder.collection.duplicate_groups().groups
    assert (len(group.members), [*map(folder.name, group.spares)]) == (5, ["a", "c"])


def test_prefer_decides_only_ties_and_keep_decides_all(indexed, cat):
    folder = indexed({"old/a": cat, "new/a": cat, "mail/a": cat.reduce(2)})
    assert [folder.groups(prefer=it)[0][0] for it in (None, "new", "mail")] == [
        "old/a",
        "new/a",
        "old/a",
    ]
    chosen = [folder.id("mail/a")]
    assert (folder.groups(keep=chosen)[0][0], folder.spares(keep=chosen)) == ("mail/a", set())


def test_a_folder_filter_tells_of_copies_elsewhere(indexed, cat, photo):
    cup = photo("coffee.png")
    folder = indexed(
        {"a/cat": cat, "b/cat": cat.reduce(2), "a/cup": cup, "b/cup": cup, "c/cup": cup}
    )
    findings = folder.collection.duplicate_groups(under="b")
    assert (findings.groups, findings.elsewhere) == ([], 2)
    assert len(folder.roles(under="b", elsewhere=True)) == 5
    assert folder.spares(under="b", elsewhere=True) == {"b/cat", "b/cup"}


def test_nothing_outside_a_filter_is_listed_counted_or_known(indexed, cat):
    folder = indexed({"x/1": cat, "x/2": cat.reduce(2), "y/3": cat, "y/4": cat.reduce(3)})
    with Writer.shared(folder.index).edit() as edit:
        for id, shop in enumerate("aabb", 1):
            edit.set_fields(id, {"shop": shop})
    assert folder.groups(where="shop:a", under="x", elsewhere=True) == [["x/1", "x/2"]]
    assert folder.groups(where="shop:z") == []
    for given, expected in ((folder.path / "x/1", [3]), (EDITS["mirrored"](cat), [3, 4])):
        [known] = folder.collection.known([given], where="shop:b")
        assert [image.id for image in known.copies] == expected


def test_pictures_are_compared_once_and_removed_ones_drop_out(indexed, cat, photo, comparisons):
    folder = indexed({"a": cat, "b": cat.reduce(2), "c": cat.reduce(3), "cup": photo("coffee.png")})
    assert folder.groups() == [["a", "b", "c"]]
    restart(folder)
    comparisons.clear()
    assert (folder.groups(), comparisons) == ([["a", "b", "c"]], [])
    folder.add({"small cup": photo("coffee.png").reduce(2)})
    assert (len(folder.groups()), len(comparisons)) == (2, 1)
    with Writer.open(folder.index) as writer, writer.edit() as edit:
        edit.remove(1)
    assert folder.groups() == [["b", "c"], ["cup", "small cup"]]


def test_not_a_copy_is_remembered_and_can_be_taken_back(indexed, cat):
    folder = indexed({"a": cat, "b": cat.reduce(2), "c": cat.reduce(3)})
    Spares(folder.index).mark_distinct(2, [1, 3])
    assert folder.groups() == [["a", "c"]]
    with Catalog.open(folder.index).read() as view:
        assert fold(view, [1, 2, 3]) == {3: 1}
    Spares(folder.index).mark_distinct(2, [1, 3], distinct=False)
    assert folder.groups() == [["a", "b", "c"]]


@pytest.mark.parametrize("stored", [False, True])
def test_fold_follows_the_given_order_whatever_comes_later(
    indexed, cat, photo, comparisons, stored
):
    cup = photo("coffee.png")
    folder = indexed({"1": cat, "2": cup, "3": EDITS["trimmed"](cat), "4": cup, "5": cat.reduce(2)})
    if stored:
        folder.groups()
        restart(folder)
        comparisons.clear()
    with Catalog.open(folder.index).read() as view:
        ids, expected = [3, 4, 1, 99, 2, 5], {1: 3, 2: 4, 5: 3}
        for count in range(7):
            so_far = {id: first for id, first in expected.items() if id in ids[:count]}
            assert fold(view, ids[:count]) == so_far
    assert len(comparisons) <= (0 if stored else 2)


def test_known_tells_what_the_index_has(indexed, cat, photo):
    cup, black = photo("coffee.png"), jpeg(Image.new("L", (9, 9)), 80)
    folder = indexed({"cat": cat, "cup": EDITS["trimmed"](cup), "black": black})
    given = [
        black,
        folder.path / "cat",
        cat.crop((90, 60, 290, 220)),
        b"?",
        cup,
        photo("rocket.jpg"),
    ]
    answers = folder.collection.known(given)
    assert [[image.id for image in it.copies] for it in answers] == [[3], [1], [1], [], [2], []]
    assert [known.identical for known in answers] == [True, True, False, False, False, False]
    assert [bool(known.error) for known in answers] == [False, False, False, True, False, False]


def test_a_link_to_a_file_or_a_copy_that_has_gone_does_not_make_it_safe(indexed, cat, tmp_path):
    cat.save(card := tmp_path / "card.jpg")
    folder = indexed({})
    (folder.path / "link").symlink_to(card)
    assert folder.add({"link": None}).collection.known([card])[0].copies == []
    folder.add({"copy": card.read_bytes()})
    (folder.path / "copy").unlink()
    assert folder.collection.known([card])[0].missing
