"""Keeps BLAS and OpenCV to one thread while we work, and gives the host its settings back.

Our matrices and pictures are small, so their pools of threads only spin, on cores that other
searches and workers need.
"""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
_hosts_settings = contextlib.ExitStack()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """The settings hold for the whole process, so the last block to end restores them."""
    global _users
    with _lock:
        if not _users:
            _hosts_settings.enter_context(_blas().limit(limits=1))
        if (
            (cv2 := sys.modules.get("cv2"))
            and hasattr(cv2, "getNumThreads")
            and cv2.getNumThreads() > 1
        ):
            _hosts_settings.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _hosts_settings.close()


@functools.cache
def _blas() -> ThreadpoolController:
    import numpy  # noqa: F401  (so that its BLAS is there to be found)

    return ThreadpoolController().select(user_api="blas")
