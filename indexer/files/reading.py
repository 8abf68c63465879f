"""Reading a photo's file, which may vanish, change or turn into a pipe at any moment."""

import contextlib
import os
import stat
from collections.abc import Iterator
from io import BufferedReader

from store.records import digest_of


class FileChangedError(Exception):
    """The file is not as the scan saw it."""


@contextlib.contextmanager
def open_unchanged(path: bytes, size: int, mtime_ns: int) -> Iterator[BufferedReader]:
    """Open a file, making sure before and after its use that it is the one that was scanned."""

    def check() -> None:
        status = os.fstat(file.fileno())
        found = stat.S_ISREG(status.st_mode), status.st_size, status.st_mtime_ns
        if found != (True, size, mtime_ns):
            raise FileChangedError

    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except (FileNotFoundError, NotADirectoryError):
        raise FileChangedError from None
    with open(descriptor, "rb") as file:
        check()
        try:
            yield file
        finally:
            check()


def digest_at(path: bytes, size: int, mtime_ns: int) -> bytes | None:
    """None if the file cannot be read, or has changed."""
    try:
        with open_unchanged(path, size, mtime_ns) as file:
            return digest_of(file)
    except (OSError, FileChangedError):
        return None
