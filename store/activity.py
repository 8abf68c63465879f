"""What builds and watchers are doing, in small files, so that the catalog need not change."""

import contextlib
import fcntl
import os
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

import msgspec

from store.lock import lock_within

Stage: TypeAlias = Literal[
    "scanning", "downloading", "preparing", "compiling", "indexing", "publishing"
]

_BUILD, _WATCHER, _WATCHER_LOCK = "build.json", "watcher.json", "watcher.lock"
_State = TypeVar("_State")


class BuildProgress(msgspec.Struct, frozen=True):
    """How far a build is in a stage, in files, bytes or kernels. `total` is 0 if it is unknown."""

    pid: int
    done: int = 0
    total: int = 0
    stage: Stage = "scanning"


class BuildState(msgspec.Struct, frozen=True):
    """The last that a build said. `progress` is out of date once its process has ended."""

    progress: BuildProgress | None = None
    error: str | None = None


class WatcherState(msgspec.Struct, frozen=True):
    """The process that follows changes on disk. `lookalike serve` restarts it if it ends."""

    pid: int | None  # None between two of them
    state: Literal["running", "restarting"] = "running"
    restarts: int = 0


def build_state(index: Path) -> BuildState:
    return _read(index / _BUILD, BuildState) or BuildState()


def write_build_state(index: Path, state: BuildState) -> None:
    _write(index / _BUILD, state)


def watcher_state(index: Path) -> WatcherState | None:
    """None if nothing watches the index's folders."""
    with contextlib.suppress(OSError), open(index / _WATCHER_LOCK, "rb") as lock:
        if not lock_within(lock.fileno(), fcntl.LOCK_SH, 0):
            return _read(index / _WATCHER, WatcherState)
    return None


class WatcherSign:
    """Shows a watcher's state for as long as this process lives. Of several, the first shows."""

    def __init__(self, index: Path) -> None:
        self._index = index
        self._lock = open(index / _WATCHER_LOCK, "ab")  # noqa: SIM115
        self._shown: WatcherState | None = None

    def show(self, state: WatcherState) -> None:
        if state != self._shown and lock_within(self._lock.fileno(), fcntl.LOCK_EX, 0):
            _write(self._index / _WATCHER, state)
            self._shown = state

    def close(self) -> None:
        self._lock.close()


def _read(path: Path, kind: type[_State]) -> _State | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError):
        return None


def _write(path: Path, state: object) -> None:
    """On a full disk the work itself fails, with a better message than this could give."""
    draft = path.with_suffix(".new")
    with contextlib.suppress(OSError):
        draft.write_bytes(msgspec.json.encode(state))
        os.replace(draft, path)
