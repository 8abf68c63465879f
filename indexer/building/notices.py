"""The system's notices of changed files. They are hints: rescans find whatever they miss."""

import os
import time
from collections.abc import Generator, Sequence

import watchfiles

from indexer.report import Listener

TICK_SECONDS = 0.5


def changed_paths(
    folders: Sequence[bytes], listener: Listener
) -> Generator[set[bytes], None, None]:
    """About every tick, the paths that changed since the last. The first comes once it listens."""
    while folders:
        listening = False
        try:
            for changes in watchfiles.watch(
                *map(os.fsdecode, folders),
                watch_filter=None,
                debounce=1000,
                step=200,
                rust_timeout=int(TICK_SECONDS * 1000),
                yield_on_timeout=True,
                ignore_permission_denied=True,
                force_polling=False,
            ):
                listening = True
                yield {os.fsencode(path) for _, path in changes}
        except (OSError, RuntimeError, ValueError) as error:
            if not listening:
                listener.inform(f"Changes will be found by rescanning alone ({error}).")
                break
            yield set(folders)  # notices were lost, as to a name that is not UTF-8
    while True:
        yield set()
        time.sleep(TICK_SECONDS)
