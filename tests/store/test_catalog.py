import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from types import SimpleNamespace

import msgspec
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.audit import audit
from store.catalog import Catalog, index_folder
from store.errors import LookalikeError
from store.records import Snapshot, SnapshotDetails
from store.writer import Writer
from tests.store.conftest import put, start


def count(catalog):
    with catalog.read() as view:
        return view.count()


def test_the_index_folder_is_the_argument_then_the_variable(monkeypatch, tmp_path):
    monkeypatch.setenv("LOOKALIKE_INDEX", str(tmp_path))
    assert (index_folder(tmp_path / "a"), index_folder()) == (tmp_path / "a", tmp_path)


def test_an_image_is_found_by_id_path_and_content(writer):
    name = b"/".join([b"\xff" * 250] * 4)  # longer than a key may be
    with writer.edit() as edit:
        assert [put(edit, name, b"one"), put(edit, b"b", b"two"), put(edit, b"c", b"one")] == [
            1,
            2,
            3,
        ]
    with writer.catalog.read() as view:
        assert view.path(view.record(1)) == b"/photos/" + name
        assert (view.id_at(b"/photos/" + name), view.id_at("/photos/d")) == (1, None)
        assert [record.id for record in view.records_with(b"one".ljust(16))] == [1, 3]
        ids, signatures = view.signatures("m", [2, -1, 9, 2**32 + 1, 1])
        assert (ids.tolist(), signatures) == ([2, 1], [b"two", b"one"])
        assert [ids.tolist() for ids, _ in view.signature_blocks("m", 2)] == [[1, 2], [3]]
        assert [record.id for record in view.records(after=1, limit=1)] == [2]
        assert view.record(10**30) is view.thumbnail(-1) is None


def test_ids_survive_edits_and_are_never_reused(writer):
    with writer.edit() as edit:
        put(edit, b"a", b"old")
        edit.remove(put(edit, b"b"))
        assert (put(edit, b"a", b"new"), put(edit, b"b")) == (1, 3)
    with writer.catalog.read() as view:
        assert (list(view.records_with(b"old".ljust(16))), audit(view)) == ([], [])


def test_a_failed_edit_and_an_empty_one_leave_no_trace(writer):
    with writer.catalog.read() as view:
        revision = view.revision
    with pytest.raises(ZeroDivisionError), writer.edit() as edit:
        put(edit, b"a") / 0
    with writer.edit():
        pass
    with writer.catalog.read() as view:
        assert (view.revision, view.last_id()) == (revision, 0)


def test_the_log_holds_what_a_snapshot_lacks(writer):
    with writer.edit() as edit:
        put(edit, b"a"), put(edit, b"b"), put(edit, b"c")
    with writer.edit() as edit:
        edit.remove(3), put(edit, b"a", b"new")
    writer.publish("m", snapshot := Snapshot(1, 1, SnapshotDetails(images=1)))
    with writer.catalog.read() as view:
        assert view.snapshot("m") == snapshot
        for after, expected in ((0, [1, 3]), (1, [1, 3]), (2, [])):
            last, ids = view.changes("m", after)
            assert (last, ids.tolist()) == (2, expected)


FOLDERS = [b"", b"a", b"a/b", b"ab", b"a b", b"l" * 450, b"l" * 450 + b"/x", b"l" * 451]
DAYS = st.dates(date(1960, 1, 1), date(1960, 1, 5))


@given(
    st.lists(
        st.tuples(
            st.sampled_from(FOLDERS), DAYS, st.integers(1, 4), st.sampled_from(["png", "heic"])
        )
    ),
    st.sampled_from(FOLDERS),
    DAYS,
    DAYS,
    st.integers(1, 4),
)
def test_filters_agree_with_a_plain_loop(tmp_path_factory, images, top, after, before, side):
    with Writer.open(tmp_path_factory.mktemp("index")) as writer:
        start(writer)
        with writer.edit() as edit:
            edit.header.last_id = 505  # so that the images straddle two chunks
            for number, (folder, day, short, format) in enumerate(images):
                name, taken = os.path.join(folder, b"%d" % number), datetime(*day.timetuple()[:3])
                put(edit, name, size=(9, short), format=format, taken=taken)
            edit.remove(507)
        with writer.catalog.read() as view:
            under = os.path.join(b"/photos", top, b"")
            for filters, passes in [
                ({"under": "/"}, lambda r: True),
                ({"under": "/photo"}, lambda r: False),
                ({"under": under}, lambda r: view.path(r).startswith(under)),
                ({"after": after, "before": before}, lambda r: after <= r.taken.date() < before),
                (
                    {"min_side": side, "formats": ["png"]},
                    lambda r: r.height >= side and r.format == "png",
                ),
            ]:
                assert view.select(**filters).tolist() == [
                    r.id for r in view.records() if passes(r)
                ]


def test_threads_see_whole_commits_beside_a_writer(writer):
    done = threading.Event()

    def read():
        while not done.is_set():
            with Catalog.open(writer.catalog.folder).read() as view:
                assert view.count() == view.covered("m") == len(view.select())
                assert view.count() % 2 == 0

    with ThreadPoolExecutor() as threads:
        readers = [threads.submit(read) for _ in range(2)]
        for number in range(10):
            with writer.edit() as edit:
                put(edit, b"a%d" % number), put(edit, b"b%d" % number)
        done.set()
    assert [reader.exception() for reader in readers] == [None, None]


def test_a_forked_child_reads_without_disturbing_its_parent(writer):
    def child_counts(expected):
        if (pid := os.fork()) == 0:
            try:
                os._exit(count(writer.catalog) != expected)
            finally:
                os._exit(1)
        return os.waitpid(pid, 0)[1] == 0

    with writer.edit() as edit:
        put(edit, b"a", b"first")
    del edit
    assert child_counts(1)
    with writer.catalog.read() as view:
        assert child_counts(1)
        for number in range(20):  # these would reuse the pages of a reader that LMDB had forgotten
            with writer.edit() as edit:
                put(edit, b"a", b"%d" % number)
        assert view.signatures("m", [1])[1] == [b"first"]


def test_a_reader_follows_a_folder_that_is_deleted_and_rebuilt(tmp_path):
    with Writer.open(tmp_path / "index") as writer, writer.catalog.read() as view:
        catalog, first = writer.catalog, view.index_id
    shutil.rmtree(catalog.folder)
    with pytest.raises(LookalikeError, match="no index"):
        count(catalog)
    with Writer.open(catalog.folder), catalog.read() as view:
        assert view.index_id != first


def test_a_read_only_index_is_read_and_left_untouched(writer, tmp_path, monkeypatch):
    with writer.edit() as edit:
        put(edit, b"a")
    (copy := tmp_path / "copy").mkdir()
    shutil.copy(writer.catalog.folder / "data.mdb", copy)
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not bind root
    assert count(Catalog.open(copy)) == 1
    assert os.listdir(copy) == ["data.mdb"]
    with pytest.raises(LookalikeError, match="cannot write"), Writer.open(copy) as other:
        start(other)


def test_a_second_writer_is_told_who_holds_the_index(writer):
    with pytest.raises(LookalikeError, match=f"process {os.getpid()} "):
        Writer.open(writer.catalog.folder).__enter__()


def test_no_index_is_written_on_a_network_drive(tmp_path, monkeypatch):
    mounts = [("/", "ext4"), (str(tmp_path / "nas"), "fuse.sshfs")]
    table = [SimpleNamespace(mountpoint=place, fstype=kind) for place, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
    with pytest.raises(LookalikeError, match="network drive"):
        Writer.open(tmp_path / "nas" / "index").__enter__()
    with Writer.open(tmp_path / "nascent"):
        assert os.listdir(tmp_path) == ["nascent"]


def test_a_newer_format_is_refused(writer, tmp_path):
    with writer.edit() as edit:
        meta = edit.tables._handles["meta"]
        edit.tables.transaction.put(b"header", msgspec.msgpack.encode({"format": 3}), db=meta)
    shutil.copytree(writer.catalog.folder, tmp_path / "copy")
    with pytest.raises(LookalikeError, match="upgrade"):
        Catalog.open(tmp_path / "copy")


@pytest.mark.parametrize("kept", [0, 100, 8192, 100_000])
def test_a_catalog_that_is_cut_short_is_refused(writer, tmp_path, kept):
    with writer.edit() as edit:
        for number in range(1000):
            put(edit, b"%d" % number)
    shutil.copytree(writer.catalog.folder, tmp_path / "copy")
    (tmp_path / "copy" / "writer.lock").unlink()
    os.truncate(tmp_path / "copy" / "data.mdb", kept)
    with pytest.raises(LookalikeError, match="is damaged"):
        count(Catalog.open(tmp_path / "copy"))


def test_the_audit_finds_tables_that_disagree(writer):
    with writer.edit() as edit:
        edit._unplace(edit.record(put(edit, b"a")))
    with writer.catalog.read() as view:
        assert "not found by their path" in audit(view)[0]
