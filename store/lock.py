"""Who may do what to an index, and when. All are `flock`s, so a killed process holds none.

`writer.lock` is held for a whole build, `publish.lock` while shortlist files are written, and
`commit.lock` for one transaction. A short write needs only the last, so it never waits for long.
"""

import contextlib
import fcntl
import logging
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from store.errors import IndexBusyError, LookalikeError
from store.records import beneath

WRITER_LOCK = "writer.lock"
_PUBLISH_LOCK = "publish.lock"
_COMMIT_LOCK = "commit.lock"
_QUEUE_LOCK = "queue.lock"

PATIENCE = 20.0  # seconds that anything but a build waits for a lock
_SILENCE = 2.0  # seconds of waiting that go unmentioned
_COURTESY = 0.2

log = logging.getLogger("lookalike")

# fmt: off
_NETWORK_FILE_SYSTEMS = {
    "9p", "afpfs", "afs", "ceph", "cifs", "davfs", "gcsfuse", "glusterfs", "lustre", "ncpfs",
    "nfs", "nfs4", "rclone", "s3fs", "smb3", "smbfs", "sshfs", "webdav",
}
# fmt: on


@contextlib.contextmanager
def writer_lock(folder: Path) -> Iterator[None]:
    """Hold the index against other builds."""
    import psutil

    with open(folder / WRITER_LOCK, "a", encoding="ascii") as file:
        if not lock_within(file.fileno(), fcntl.LOCK_EX, 0.2):  # `holder` locks it for an instant
            who = f"process {holder(folder) or 'unknown'}"
            with contextlib.suppress(psutil.Error, ValueError):
                who += f" ({' '.join(psutil.Process(holder(folder) or -1).cmdline())[-200:]})"
            raise IndexBusyError(f"{who} is writing to {folder}: wait for it to end, or stop it")
        try:
            file.truncate(0)
            os.write(file.fileno(), b"%d" % os.getpid())
            yield
            file.truncate(0)
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a forked child may share the descriptor


def holder(folder: Path) -> int | None:
    """The id of the process that holds `writer_lock`, if one is."""
    with contextlib.suppress(OSError, ValueError), open(folder / WRITER_LOCK, "rb") as file:
        if not lock_within(file.fileno(), fcntl.LOCK_SH, 0):
            return int(file.read())
    return None


@contextlib.contextmanager
def turn(folder: Path, patience: float) -> Iterator[None]:
    """Be the one process or thread that changes the catalog."""
    whom = f"another process to finish writing to {folder}"
    with contextlib.ExitStack() as held:
        # Whoever is next holds the queue, so a busy writer cannot take two turns running.
        with _locked(folder / _QUEUE_LOCK, fcntl.LOCK_EX, whom, patience):
            held.enter_context(_locked(folder / _COMMIT_LOCK, fcntl.LOCK_EX, whom, patience))
        yield


def publishing(folder: Path, patience: float) -> contextlib.AbstractContextManager[None]:
    whom = f"another process to write the shortlist files in {folder}"
    return _locked(folder / _PUBLISH_LOCK, fcntl.LOCK_EX, whom, patience)


def committing(folder: Path, patience: float) -> contextlib.AbstractContextManager[None]:
    """Within a turn, wait for those who need the catalog to hold still, and keep them out."""
    whom = f"a reader that may not write to {folder}, and so holds off every change until it ends"
    return _locked(folder, fcntl.LOCK_EX, whom, patience)


@contextlib.contextmanager
def holding_still(folder: Path) -> Iterator[None]:
    """Hold off commits, as a reader must that LMDB's table of readers does not know of."""
    # Readers that overlap would starve a writer, so each gives way to it for a moment.
    with contextlib.suppress(OSError), open(folder / _COMMIT_LOCK, "rb") as file:
        lock_within(file.fileno(), fcntl.LOCK_SH, _COURTESY)
    with _locked(folder, fcntl.LOCK_SH, f"a writer to finish its commit to {folder}", PATIENCE):
        yield


@contextlib.contextmanager
def opening(data_file: Path, semaphore: bytes | None) -> Iterator[None]:
    """While holding still, prepare to open tables, for which LMDB takes its own writer's lock."""
    with contextlib.ExitStack() as stack:
        if semaphore:
            whom = f"another process to open {data_file}"
            stack.enter_context(_locked(data_file, fcntl.LOCK_EX, whom, PATIENCE))
            reclaim_semaphore(semaphore)
        yield


def semaphore_named_in(lock_file: Path) -> bytes | None:
    """Where LMDB's writer's lock is a POSIX semaphore, as on macOS, its name."""
    with open(lock_file, "rb") as file:
        found = re.search(rb"/MDBw[!-~]+", file.read(512))
    return found[0] if found else None


def reclaim_semaphore(name: bytes | None) -> None:
    """Free LMDB's semaphore, which a killed writer never gives back.

    Only for one who is `committing` or `opening`, and so knows that no living process holds it.
    """
    if name:
        import ctypes

        libc = ctypes.CDLL(None)
        libc.sem_open.restype = ctypes.c_ssize_t
        if (address := libc.sem_open(name, 0)) not in (0, -1):
            semaphore = ctypes.c_void_p(address)
            while libc.sem_trywait(semaphore) == 0:
                pass
            libc.sem_post(semaphore)
            libc.sem_close(semaphore)


@contextlib.contextmanager
def _locked(path: Path, mode: int, whom: str, patience: float) -> Iterator[None]:
    """Lock a folder or a file. A long wait is logged, and ends in an error after `patience`."""
    descriptor = os.open(path, os.O_RDONLY | (0 if path.is_dir() else os.O_CREAT), 0o666)
    try:
        if not lock_within(descriptor, mode, min(patience, _SILENCE)):
            if patience > _SILENCE:
                log.warning("Waiting for %s", whom)
            if not lock_within(descriptor, mode, patience - _SILENCE):
                raise IndexBusyError(f"gave up waiting for {whom}: try again")
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
        os.close(descriptor)


def refuse_network_drive(folder: Path) -> None:
    import psutil

    path = os.fsencode(folder.resolve())
    mounts = [
        mount
        for mount in psutil.disk_partitions(all=True)
        if beneath(os.fsencode(mount.mountpoint), path) is not None
    ]
    # Of two mounts in one place, the later hides the earlier.
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    if nearest and nearest.fstype.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS:
        raise LookalikeError(
            f"{folder} is on a network drive ({nearest.fstype}), where LMDB's locks and shared "
            "memory are not safe: give --index a local folder; the photos can stay where they are"
        )


def lock_within(descriptor: int, mode: int, seconds: float) -> bool:
    start = time.monotonic()
    while True:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            return True
        if (waited := time.monotonic() - start) >= seconds:
            return False
        time.sleep(0.002 if waited < PATIENCE else 0.1)  # backing off sooner would favour newcomers
