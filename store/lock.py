"""The right to write an index: one process at a time, and only on a local disk."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from store.errors import LookalikeError
from store.records import beneath

WRITER_LOCK = "writer.lock"

# fmt: off
_NETWORK_FILE_SYSTEMS = {
    "9p", "afpfs", "afs", "ceph", "cifs", "davfs", "gcsfuse", "glusterfs", "lustre", "ncpfs",
    "nfs", "nfs4", "rclone", "s3fs", "smb3", "smbfs", "sshfs", "webdav",
}
# fmt: on


class IndexBusyError(LookalikeError):
    """Another writer holds the index."""


@contextlib.contextmanager
def writer_lock(folder: Path) -> Iterator[None]:
    """Hold the index. The system lets go of it for us if we are killed."""
    import psutil

    with open(folder / WRITER_LOCK, "a", encoding="ascii") as file:
        for _ in range(10):  # outlast `holder`, which locks the file for an instant
            if _try_lock(file.fileno(), fcntl.LOCK_EX):
                break
            time.sleep(0.02)
        else:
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
    """The id of the process that is writing, if one is."""
    with contextlib.suppress(OSError, ValueError), open(folder / WRITER_LOCK, "rb") as file:
        if not _try_lock(file.fileno(), fcntl.LOCK_SH):
            return int(file.read())
    return None


def left_cleanly(folder: Path) -> bool:
    """Whether the last writer has ended, and did so without an error."""
    file = folder / WRITER_LOCK
    return not file.exists() or file.stat().st_size == 0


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


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
