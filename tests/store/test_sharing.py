"""Several writers and readers, their deaths, and machines that run short."""

import contextlib
import ctypes
import os
import resource
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from store import environment, lock
from store.audit import audit
from store.catalog import Catalog
from store.errors import DamagedIndexError, IndexBusyError, LookalikeError
from store.pages import PageFile
from store.salvage import examine
from store.writer import Writer
from tests.store.conftest import content, exit_status, fork, put, start

pytestmark = pytest.mark.filterwarnings("ignore:This process.*fork:DeprecationWarning")


def test_processes_that_start_together_share_one_new_index(tmp_path):
    def add(name):
        writer = Writer.shared(tmp_path / "index")
        for number in range(5):
            with writer.edit() as edit:
                edit.put_item(f"{name}{number}", b"x", content(), {"by": name})

    children = [fork(lambda name=name: add(name)) for name in "abcdef"]
    assert list(map(exit_status, children)) == [0] * 6
    with Catalog(tmp_path / "index").read() as view:
        assert (view.count(), len(view.select(where={"by": ["c"]})), audit(view)) == (30, 5, [])


def test_a_short_write_gets_a_turn_from_a_build_that_never_pauses(writer):
    done = threading.Event()

    def build():
        with writer.publishing():
            while not done.is_set():
                with writer.edit() as edit:
                    put(edit, b"%d" % edit.last_id())
                    time.sleep(0.02)

    shared = Writer.shared(writer.catalog.folder)
    with ThreadPoolExecutor() as threads:
        building = threads.submit(build)
        try:
            for number in range(10):
                with shared.edit() as edit:
                    edit.put_item(str(number), b"x", content(), {})
            with pytest.raises(IndexBusyError), shared.publishing(wait=False):
                pass
        finally:
            done.set()
    building.result()
    with shared.catalog.read() as view:
        assert 10 < view.count() < 40
        assert view.changes("m", 0)[1].tolist() == view.select().tolist()


def test_a_busy_index_is_found_sound(writer):
    def churn():
        shared = Writer.shared(writer.catalog.folder)
        for number in range(150):
            with shared.edit() as edit:
                put(edit, b"%d" % (number % 40), os.urandom(9000))

    child, found = fork(churn), []
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        found.append(examine(writer.catalog.folder))
    assert (ended[1], len(found) > 1, any(found)) == (0, True, False)


def test_a_writer_that_waits_for_a_read_only_reader_says_so(writer, monkeypatch, caplog):
    monkeypatch.setattr(lock, "_SILENCE", 0.01)
    monkeypatch.setattr(lock, "PATIENCE", 0.05)
    shared = Writer.shared(writer.catalog.folder)
    with lock.holding_still(writer.catalog.folder), pytest.raises(IndexBusyError, match="a reader"):
        start(shared)
    assert "Waiting for a reader that may not write" in caplog.text


def test_a_killed_writer_blocks_no_other(writer):
    """Where LMDB is built with POSIX semaphores, as on macOS, it would."""

    def die_writing():
        with Writer.shared(writer.catalog.folder).edit() as edit:
            put(edit, b"lost")
            os.kill(os.getpid(), signal.SIGKILL)

    for _ in range(2):  # the second has to open the index after the first one's death
        assert exit_status(fork(die_writing)) == -signal.SIGKILL
    with writer.edit() as edit:
        assert put(edit, b"a") == 1


def test_a_semaphore_is_left_with_one_permit(tmp_path):
    libc, name = ctypes.CDLL(None), b"/MDBw%d" % os.getpid()
    libc.sem_open.restype = ctypes.c_void_p
    if not (address := libc.sem_open(name, os.O_CREAT, 0o600, 0)) or not psutil.LINUX:
        pytest.skip("no semaphore could be made through ctypes")
    (tmp_path / "lock.mdb").write_bytes(bytes(64) + name + bytes(64))
    for _ in range(2):
        lock.reclaim_semaphore(lock.semaphore_named_in(tmp_path / "lock.mdb"))
    libc.sem_unlink(name)
    assert [libc.sem_trywait(ctypes.c_void_p(address)) for _ in range(2)] == [0, -1]


def test_the_map_grows_under_readers_and_follows_other_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(environment, "_HEADROOM", 1 << 20)
    writer, done = Writer.shared(tmp_path), threading.Event()
    start(writer)

    def add(names):
        for name in names:
            with writer.edit() as edit:
                put(edit, b"%d" % name, b"%d" % name + bytes(200_000))

    def read():
        while not done.wait(0.001):
            with writer.catalog.read() as view, writer.catalog.read() as nested:
                assert len(view.signatures("m", view.select()[-2:])[1]) == min(2, view.count())
                assert nested.count() >= view.count()

    assert exit_status(fork(lambda: add(range(20)))) == 0
    with ThreadPoolExecutor() as threads:
        readers = [threads.submit(read) for _ in range(3)]
        try:
            add(range(20, 40))
        finally:
            done.set()
    assert [reader.exception() for reader in readers] == [None] * 3
    with writer.catalog.read() as view:
        assert view.count() == 40


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux limits the address space")
def test_an_index_fits_a_small_address_space(tmp_path):
    def use():
        limit = psutil.Process().memory_info().vms * 5 // 4
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        with Writer.open(tmp_path) as writer:
            start(writer)
        assert examine(tmp_path) == []

    assert exit_status(fork(use)) == 0


@contextlib.contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_with_no_room_an_index_is_read_and_a_write_is_refused(writer, tmp_path):
    (copy := tmp_path / "copy").mkdir()
    shutil.copy(writer.catalog.folder / "data.mdb", copy)
    with files_limited_to(1000):
        with pytest.raises(LookalikeError, match="disk is full"), writer.edit() as edit:
            edit.put_item("k", bytes(5000), content(), {})
        with Catalog(copy).read() as view:  # whose table of readers cannot be made
            assert view.count() == 0
        with pytest.raises(LookalikeError, match="disk is full"):
            start(Writer.shared(copy))
    assert (examine(writer.catalog.folder), list(tmp_path.glob("index/originals/*/*"))) == ([], [])


def test_free_pages_at_the_end_need_not_be_there(writer, tmp_path):
    for number in range(8):
        with writer.edit() as edit:
            edit.remove(put(edit, b"a", bytes(100_000 * (number == 4))))
    folder = shutil.copytree(writer.catalog.folder, tmp_path / "copy")
    with PageFile(folder / "data.mdb") as file:
        last_used = max(set(range(file.pages)) - file.free_pages())
    assert last_used < file.commits[0].pages - 1
    os.truncate(folder / "data.mdb", (last_used + 1) * file.page_size)
    assert examine(folder) == []
    os.truncate(folder / "data.mdb", last_used * file.page_size)
    with pytest.raises(DamagedIndexError):
        Catalog(folder)
