"""Setting spare copies aside, and bringing them back.

A file is only ever renamed, within its drive, and never onto another. The hidden folder is the
whole record of what was removed, so a kill at any moment leaves every file in one place or the
other. Nothing here unlinks a file.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import indexer
from engine.duplicates.files import (
    IN_LIBRARY,
    SET_ASIDE,
    Folders,
    Inode,
    drives,
    is_sidecar,
    place_aside,
)
from engine.duplicates.ledger import memory_of
from engine.duplicates.results import Findings, Held, Moves, Skipped
from engine.errors import LookalikeError
from engine.images import Image, get_record, image_of
from engine.progress import Progress, tracked
from store.catalog import Catalog, index_folder
from store.records import KEYED, Record, digest_of
from store.view import View
from store.writer import Writer, explained

_Index = str | os.PathLike[str] | None
_AT_FDCWD, _RENAME_NOREPLACE, _RENAME_EXCL = -100, 1, 4


def remove_spares(
    findings: Findings, *, index: _Index = None, progress: Progress | None = None
) -> Moves:
    """Move the spare files, with their sidecars, into `.lookalike-removed` in their own roots.

    Parameters
    ----------
    findings
        From `Collection.duplicate_groups`. Each pair of files is checked again.
    index
        The index's folder, if not the default one.
    progress
        Is told the stage, and how many files are done of how many.

    Examples
    --------
    >>> remove_spares(engine.open_collection().duplicate_groups()).moved
    ['/photos/backup/beach.jpg']
    """
    return Spares(index).remove(findings.spares, progress)


def restore_spares(paths: Sequence[str] | None = None, *, index: _Index = None) -> Moves:
    """Bring removed files back, and index them again. A file whose place is taken stays aside.

    Parameters
    ----------
    paths
        Where the files were, as in `Moves.moved`. By default, all of them.
    index
        The index's folder, if not the default one.

    Examples
    --------
    >>> restore_spares().moved
    ['/photos/backup/beach.jpg']
    """
    return Spares(index).restore(paths)


class Spares:
    """All that cleaning up writes: to an index, and to its folders."""

    def __init__(self, index: _Index) -> None:
        self._folder = index_folder(index)

    def save(self) -> None:
        """Store the comparisons that this process has made, unless the index is read-only."""
        with self._read() as view:
            memory = memory_of(view)
        if not memory.is_saved:
            with contextlib.suppress(LookalikeError):  # they are only made again
                memory.save(Writer.shared(self._folder, may_create=False).edit)

    def mark_distinct(self, id: int, others: Sequence[int], distinct: bool = True) -> None:
        """Remember that a picture is not a copy of some others, or take that back."""
        with Writer.shared(self._folder, may_create=False).edit() as edit:
            digest = get_record(edit, id).digest
            for other in set(others) - {id}:
                edit.mark_distinct(digest, get_record(edit, other).digest, distinct)

    def remove(
        self, pairs: Sequence[tuple[Image, Image]], progress: Progress | None = None
    ) -> Moves:
        """Set the first of each pair aside, if the second is there to be kept."""
        moves, folders, gone = Moves(), Folders(), []
        keepers = {keeper.id for _, keeper in pairs}
        with self._alone():
            try:
                for spare, keeper in tracked(pairs, "Moving", progress):
                    try:
                        if spare.id in keepers:
                            raise LookalikeError("it is the one to keep")
                        folder = os.path.dirname(self._set_aside(spare, keeper, folders))
                    except (LookalikeError, OSError) as error:
                        moves.skipped.append(Skipped(spare.path, _reason(error)))
                        continue
                    gone.append(spare)
                    moves.moved.append(spare.path)
                    moves.space += spare.size
                    # Only now, so that a picture that stays never loses its sidecars.
                    for sidecar in folders.sidecars(spare.path):
                        _try_move(sidecar, os.path.join(folder, os.path.basename(sidecar)), moves)
            finally:
                self._forget(gone)
        return moves

    def restore(self, paths: Sequence[str] | None = None) -> Moves:
        moves, folders = Moves(), Folders()
        wanted = None if paths is None else set(map(os.path.abspath, paths))
        with self._alone():
            homes = {held: home for folder in self._hidden() for held, home in _contents(folder)}
            claimed = {
                it for held in homes if not is_sidecar(held) for it in folders.sidecars(held)
            }
            for held in sorted(homes.keys() - claimed):
                if wanted is not None and homes[held] not in wanted:
                    continue
                if not os.path.lexists(homes[held]):  # or they would pass for another file's
                    for sidecar in folders.sidecars(held):
                        _try_move(sidecar, homes[sidecar], moves)
                size = os.lstat(held).st_size
                if _try_move(held, homes[held], moves) and not is_sidecar(held):
                    moves.moved.append(homes[held])
                    moves.space += size
            for folder in self._hidden():
                _prune(folder)
        unknown = sorted((wanted or set()) - set(homes.values()))
        moves.skipped += [Skipped(path, "it is not among the removed files") for path in unknown]
        self._index_again(moves.moved)
        return moves

    def held(self) -> Held:
        files = {folder: [held for held, _ in _contents(folder)] for folder in self._hidden()}
        inodes = [Inode.at(it) for held in files.values() for it in held if not is_sidecar(it)]
        space = sum(inode.status.st_size for inode in inodes if inode and inode.frees_space)
        return Held(len(inodes), space, [folder for folder, held in files.items() if held])

    def _set_aside(self, spare: Image, keeper: Image, folders: Folders) -> str:
        """Returns where it now is."""
        with self._read() as view:
            own, kept = _still(view, spare), _still(view, keeper)
            if own.root == KEYED:
                raise LookalikeError("it was put under a key: delete it by that key")
            target = place_aside(view, own)
        if folders.tie(spare.path) == IN_LIBRARY:
            raise LookalikeError(f"it {IN_LIBRARY}: remove it there")
        itself = _unchanged(spare.path, own, "it")
        _unchanged(keeper.path, kept, f"the file to keep, {keeper.path},")
        if itself.is_at(keeper.path) or SET_ASIDE in Path(keeper.path).resolve().parts:
            raise LookalikeError(f"{keeper.path} is only a link or another name, and no copy")
        _move(spare.path, target)
        if not os.path.exists(keeper.path):  # a file system hid that the two were one
            _move(target, spare.path)
            raise LookalikeError(f"{keeper.path} is only another name for it")
        return target

    def _forget(self, images: list[Image]) -> None:
        """If the index is held, the watcher or the next build drops them."""
        if images:
            with (
                contextlib.suppress(LookalikeError),
                Writer.open(self._folder, may_create=False) as writer,
                writer.edit() as edit,
            ):
                for image in images:
                    edit.remove(image.id)

    def _index_again(self, paths: list[str]) -> None:
        """Only their own folders. The files are back even if this fails, for the next build."""
        with self._read() as view:
            folders = {os.path.dirname(it) for it in paths if view.locate(os.fsencode(it))}
        if folders:
            with contextlib.suppress(LookalikeError):
                indexer.build(folders, index=self._folder)

    def _hidden(self) -> list[str]:
        with self._read() as view:
            return [os.path.join(top, SET_ASIDE) for root in view.roots() for top in drives(root)]

    def _read(self) -> contextlib.AbstractContextManager[View]:
        return Catalog(self._folder).read()

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """Two at once could each remove the file that the other keeps."""
        with explained(self._folder):
            file = (Catalog(self._folder).folder / "spares.lock").open("a")
        with file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def _still(view: View, image: Image) -> Record:
    record = view.record(image.id)
    now = record and image_of(view, record)
    if not record or not now or (now.path, now.version) != (image.path, image.version):
        raise LookalikeError(f"{image.path} has changed in the index since it was listed")
    return record


def _unchanged(path: str, record: Record, name: str) -> Inode:
    """Read a file to its end, to be sure that it holds what was compared."""
    inode = Inode.at(path)
    if not inode or not os.path.isfile(path):
        raise LookalikeError(f"{name} is gone or offline")
    try:
        with open(path, "rb") as file:
            if digest_of(file) == record.digest:
                return inode
    except OSError as error:
        raise LookalikeError(f"{name} cannot be read ({error.strerror})") from None
    raise LookalikeError(f"{name} has changed since it was indexed")


def _move(source: str, target: str) -> None:
    """Rename, but never onto another file."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    system, old, new = ctypes.CDLL(None, use_errno=True), os.fsencode(source), os.fsencode(target)
    if hasattr(system, "renameat2"):
        if system.renameat2(_AT_FDCWD, old, _AT_FDCWD, new, _RENAME_NOREPLACE) == 0:
            return
    elif hasattr(system, "renamex_np") and system.renamex_np(old, new, _RENAME_EXCL) == 0:
        return
    # Network drives know neither call. Any other cause of failure shows again here.
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, f"there is already a file at {target}")
    os.rename(source, target)


def _try_move(source: str, target: str, moves: Moves) -> bool:
    try:
        _move(source, target)
    except OSError as error:
        moves.skipped.append(Skipped(source, _reason(error)))
        return False
    return True


def _contents(hidden: str) -> Iterator[tuple[str, str]]:
    """Each file in a hidden folder, and where it came from."""
    for folder, _, names in os.walk(hidden):
        home = os.path.dirname(hidden) + folder.removeprefix(hidden)
        for name in names:
            if not name.startswith("."):  # a file manager's own
                yield os.path.join(folder, name), os.path.join(home, name)


def _prune(hidden: str) -> None:
    for folder, _, _ in os.walk(hidden, topdown=False):
        with contextlib.suppress(OSError):  # it is not empty
            os.rmdir(folder)


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
