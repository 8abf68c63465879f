"""The files of the pictures that were put under a key.

They are not in LMDB, which keeps deleted bytes until it needs their pages. A journal names the
files that a commit adds or drops, so that whichever way it ends, the next one can clear up.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

FOLDER = "originals"
_JOURNAL = "originals.journal"
_NAME = re.compile(rb"\d+/(\d+)-[0-9a-f]+\.\w*")


def folder_in(index: Path) -> bytes:
    return os.fsencode(index / FOLDER)


def name(id: int, digest: bytes, format: str) -> bytes:
    """Where an original goes. Nothing that the caller chose is part of it."""
    return f"{id // 1000}/{id}-{digest.hex()}.{format}".encode()


def stored(index: Path) -> dict[bytes, int]:
    """The name of every original that is there, and the id that it was put under."""
    names = (os.fsencode(path.relative_to(index / FOLDER)) for path in index.glob(f"{FOLDER}/*/*"))
    return {match[0]: int(match[1]) for match in map(_NAME.fullmatch, names) if match}


def read(path: bytes) -> bytes | None:
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        return file.read()
    return None


def prepare(index: Path, added: Mapping[bytes, bytes], dropped: Iterable[bytes]) -> None:
    """Before a commit, put the new files safely on disk."""
    if not (names := [*added, *dropped]):
        return
    (index / _JOURNAL).write_bytes(b"".join(name + b"\n" for name in names))
    paths = {index / FOLDER / os.fsdecode(name): content for name, content in added.items()}
    for path, content in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        if read(os.fsencode(path)) != content:  # it may be the committed one, put back in a batch
            path.write_bytes(content)
    folders = {folder for path in paths for folder in path.parents[:3]}
    for path in [*paths, *folders]:
        sync(path)


def is_unsettled(index: Path) -> bool:
    return (index / _JOURNAL).exists()


def settle(index: Path, is_held: Callable[[int, bytes], bool]) -> None:
    """Delete the journal's files that the catalog does not hold under their ids."""
    journal = index / _JOURNAL
    if journal.exists():
        for line in journal.read_bytes().split(b"\n")[:-1]:
            if (match := _NAME.fullmatch(line)) and not is_held(int(match[1]), line):
                (index / FOLDER / os.fsdecode(line)).unlink(missing_ok=True)
        journal.unlink()


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
