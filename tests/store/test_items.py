"""Keys, originals and fields, and what goes with a picture's content."""

import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from store import originals
from store.audit import audit
from store.catalog import Catalog
from store.records import FINGERPRINTS, KEYED, KEYPOINTS, Failure, File
from store.writer import Writer
from tests.store.conftest import content, exit_status, fork, killed_at, put, start

pytestmark = pytest.mark.filterwarnings("ignore:This process.*fork:DeprecationWarning")


def put_item(writer, key, data, **fields):
    with writer.edit() as edit:
        return edit.put_item(key, data, content(data), fields)


def files_of(writer):
    return sorted(path.read_bytes() for path in writer.catalog.folder.glob("originals/*/*"))


def test_a_key_keeps_its_id_and_only_its_last_original(writer):
    keys = ["../../escape", "a/b\0", "é" * 1000]
    assert [put_item(writer, key, b"first secret") for key in keys] == [1, 2, 3]
    assert put_item(writer, keys[0], b"second") == 1
    with writer.edit() as edit:
        edit.remove(2), edit.remove(3)
    with writer.catalog.read() as view:
        assert [view.id_of_key(key) for key in [*keys, "\ud800"]] == [1, None, None, None]
        assert (view.record(1).key, view.original(view.record(1))) == (keys[0], b"second")
        assert b"escape" not in view.path(view.record(1))
        assert (view.within(KEYED).tolist(), view.select(under="/").tolist()) == ([1], [])
        assert (view.folders(), audit(view)) == ({}, [])
    assert files_of(writer) == [b"second"]


def test_repeating_a_put_commits_nothing(writer):
    revisions = []
    for colour in ("red", "red", "blue"):
        put_item(writer, "k", b"data", colour=colour)
        with writer.catalog.read() as view:
            revisions.append(view.revision)
    assert revisions[0] == revisions[1] < revisions[2]


def test_a_put_that_fails_leaves_the_earlier_original(writer):
    put_item(writer, "k", b"old")
    with pytest.raises(ZeroDivisionError), writer.edit() as edit:
        edit.put_item("k", b"new", content(b"new"), {}) / 0
    assert files_of(writer) == [b"old"]


def test_a_put_may_be_killed_at_any_step(tmp_path):
    writer, outcomes = Writer.shared(tmp_path), set()
    start(writer)
    for step in range(1000):
        put_item(writer, "k", b"old")
        killed = killed_at(step, lambda: put_item(writer, "k", b"new"), ["originals", "writer"])
        with writer.catalog.read() as view:
            held = view.original(view.record(1))
            assert view.signatures("m", [1])[1] == [held]
        with writer.edit():
            pass
        assert files_of(writer) == [held]
        outcomes.add((killed, held))
        if not killed:
            break
    assert outcomes == {(True, b"old"), (True, b"new"), (False, b"new")}


def test_a_put_may_be_killed_between_its_commit_and_telling_readers(writer, tmp_path):
    put_item(writer, "k", b"old")
    readers = writer.catalog.folder / "lock.mdb"

    def put_unannounced():
        before = readers.read_bytes()[:128]  # holds the number of the last commit
        originals.settle = lambda *_: None
        put_item(writer, "k", b"new")
        with open(readers, "r+b") as file:
            file.write(before)

    assert exit_status(fork(put_unannounced)) == 0
    with writer.edit():
        pass
    for folder in (writer.catalog.folder, shutil.copytree(readers.parent, tmp_path / "reopened")):
        with Catalog(folder).read() as view:
            assert [view.original(view.record(1))] == files_of(writer)


def test_a_journal_can_name_nothing_but_an_original(writer):
    (folder := writer.catalog.folder / originals.FOLDER).mkdir()
    (folder.parent / "originals.journal").write_bytes(b"../data.mdb\n")
    put_item(writer, "k", b"data")
    assert files_of(writer) == [b"data"]


def test_fields_follow_a_file_through_whatever_befalls_it(writer):
    fields = {"tags": ["a", "b"]}
    with writer.edit() as edit:
        edit.set_fields(put(edit, b"a", b"one"), fields)
        edit.move(edit.record(1), File(1, b"moved", 3, 0))
        assert edit.fields(put(edit, b"moved", b"edited")) == fields
        edit.remove(1)
        assert edit.fields(put(edit, b"moved", b"another picture")) == {}
        id = put(edit, b"restored", b"edited")
        assert edit.fields(id) == fields
        assert edit.fields(put(edit, b"a copy", b"edited")) == {}
        edit.remove(id), edit.add_failure(Failure(1, b"restored", 0, "half written"))
        id = put(edit, b"restored", b"mended")
        assert edit.fields(id) == fields
    with writer.catalog.read() as view:
        assert view.select(where={"tags": ["b"]}).tolist() == [id]


NAMES, VALUES = st.sampled_from(["a", "ab"]), st.sampled_from(["", "b", "1", "size"])
FIELDS = st.dictionaries(NAMES, VALUES | st.lists(VALUES))


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.tuples(st.integers(0, 5), st.none() | FIELDS)), max_size=3),
    st.dictionaries(NAMES, st.lists(VALUES)),
)
def test_where_agrees_with_a_plain_loop(tmp_path_factory, commits, where):
    writer, model = Writer.shared(tmp_path_factory.mktemp("index")), {}
    start(writer)
    for changes in commits:
        with writer.edit() as edit:
            edit.header.last_id = edit.last_id() or 497  # so that the ids straddle two chunks
            for number, fields in changes:
                id = put(edit, b"%d" % number, os.urandom(16))
                edit.set_fields(id, fields or {})
                model[id] = {
                    n: {v} if isinstance(v, str) else set(v) for n, v in (fields or {}).items()
                }
                if fields is None:
                    edit.remove(id), model.pop(id)
        with writer.catalog.read() as view:
            assert view.select(where=where).tolist() == [
                id
                for id in sorted(model)
                if all(model[id].get(name, set()) & set(values) for name, values in where.items())
            ]
            for name, values in where.items():
                assert view.with_only(name, values).tolist() == [
                    id for id in sorted(model) if set() < model[id].get(name, set()) <= set(values)
                ]


def test_what_is_derived_from_a_content_goes_with_it(writer):
    digest = content(b"one").digest
    with writer.edit() as edit:
        for name in (b"a", b"b"):
            put(edit, name, b"one", keypoints=b"points", fingerprint=b"print", note="cut short")
        edit.put_verdicts(digest, b"verdicts"), edit.mark_distinct(digest, bytes(16))
        put(edit, b"a", b"two")
        assert not edit.extend(1, content(b"one", keypoints=b"late"))
        assert (edit.verdicts(digest), [it.id for it in edit.notes()]) == (b"verdicts", [2])
    with writer.catalog.read() as view:
        assert view.lacking(KEYPOINTS).tolist() == view.lacking(FINGERPRINTS).tolist() == [1]
    with writer.edit() as edit:
        edit.remove(2), edit.put_verdicts(digest, b"late")
        assert not edit.extend(2, content(b"one", keypoints=b"late"))
    with writer.catalog.read() as view:
        assert (view.covered(KEYPOINTS), view.all_verdicts(), view.notes()) == (0, {}, [])
        assert view.changes(KEYPOINTS, 1)[1].tolist() == [2]
        assert view.distinct_pairs() == {frozenset([digest, bytes(16)])}


def test_columns_are_right_for_views_of_any_age(writer):
    with writer.edit() as edit:
        put(edit, b"a/1"), put(edit, b"a/2")
    with writer.catalog.read() as old:
        assert old.folders() == {b"/photos/a": 2}
        with writer.edit() as edit:
            edit.header.last_id = 2000
            edit.remove(1), put(edit, b"3")
        for _ in range(2):
            with writer.catalog.read() as new:
                assert new.select().tolist() == [2, 2001]
                assert new.folders() == {b"/photos": 1, b"/photos/a": 1}
                assert new.select(under=["/photos/a", "/nowhere"]).tolist() == [2]
            assert old.select().tolist() == [1, 2]
