"""The system's notices of changed files. They are hints: rescans find whatever they miss."""

import os
import time
from collections.abc import Generator, Iterator, Sequence

import watchfiles

from indexer.files.scan import is_litter
from indexer.report import Listener

_TICK_MS = 200


def changed_paths(
    folders: Sequence[bytes], listener: Listener
) -> Generator[set[bytes], None, None]:
    """About every tick, the paths that changed since the last.

    Whenever it begins to listen, it gives the folders themselves, as anything may have changed.
    """
    recursive = True
    while folders:
        listening = False
        try:
            for paths in _listen(folders, recursive):
                yield paths if listening else set(folders)
                listening = True
        except (OSError, RuntimeError, ValueError) as error:
            if listening:  # notices were lost, as to a name that is not UTF-8
                continue
            if not recursive:
                listener.inform(f"Changes will be found by rescanning alone ({error}).")
                break
            recursive = False  # one sub-folder that cannot be read fails the whole tree
    yield set(folders)
    while True:
        time.sleep(_TICK_MS / 1000)
        yield set()


def _listen(folders: Sequence[bytes], recursive: bool) -> Iterator[set[bytes]]:
    """If it has to watch each sub-folder by itself, it ends when there is a new one."""
    watched = set(folders) if recursive else {it for top in folders for it in _readable(top)}
    for changes in watchfiles.watch(
        *map(os.fsdecode, watched),
        watch_filter=None,
        debounce=1000,
        step=_TICK_MS,
        rust_timeout=_TICK_MS,
        yield_on_timeout=True,
        recursive=recursive,
        ignore_permission_denied=False,  # or it would swallow every error, and hear nothing
        force_polling=False,
    ):
        yield {os.fsencode(path) for _, path in changes}
        if not recursive and any(
            os.path.isdir(path) and (kind == kind.added or os.fsencode(path) not in watched)
            for kind, path in changes
        ):
            return


def _readable(top: bytes) -> Iterator[bytes]:
    """The folders in a tree that can be listed, and named to watchfiles."""
    for folder, children, _ in os.walk(top):
        children[:] = [it for it in children if not is_litter(it) and os.fsdecode(it).isprintable()]
        yield folder
