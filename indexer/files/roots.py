"""From the folders that a user names to the roots, or parts of roots, that a build scans."""

import contextlib
import glob
import os
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from indexer.files.scan import Scope, reaches
from store.edit import Edit
from store.records import File, beneath
from store.view import AnyPath, View
from store.writer import Writer

Item = TypeVar("Item", str, AnyPath)


def listed(value: Item | Iterable[Item] | None) -> list[Item]:
    """Take one name where several may be given."""
    return [value] if isinstance(value, str | bytes | os.PathLike) else list(value or ())


def resolve(folder: AnyPath) -> bytes:
    """An absolute path without links. An empty name, as an unset shell variable gives, stays so."""
    name = os.fsencode(folder)
    return name and os.path.realpath(os.path.expanduser(name))


def missing_message(folders: Sequence[str]) -> str:
    names = ", ".join(map(repr, folders))
    return f"no such folder: {names}; nothing was removed. Check the name, or mount its drive"


def choose_scopes(edit: Edit, folders: Sequence[bytes], exclude: Sequence[str]) -> list[Scope]:
    """Make roots of those folders that no root reaches, and remember the exclusions."""
    for folder in sorted(folders):
        _adopt(edit, folder)
    for scope in scopes_of(edit, folders):
        root = edit.root(scope.root.id)
        patterns = [pattern for text in exclude for pattern in _anchored(scope, text)]
        edit.update_root(replace(root, exclude=tuple(dict.fromkeys([*root.exclude, *patterns]))))
    return scopes_of(edit, folders)


def scopes_of(view: View, folders: Iterable[bytes]) -> list[Scope]:
    """The fewest scopes that cover the folders, and the roots that lie within them."""
    scopes: list[Scope] = []
    folders = sorted(set(folders))
    for root in view.roots():
        if any(beneath(folder, root.path) is not None for folder in folders):
            scopes.append(Scope(root))
    for folder in folders:
        if place := view.locate(folder):
            root, top = place
            wider = (scope.top for scope in scopes if scope.root.id == root.id)
            if reaches(root, top) and all(beneath(other, top) is None for other in wider):
                scopes.append(Scope(root, top))
    return scopes


def move_links_to_targets(writer: Writer, roots: Collection[int]) -> None:
    """An image that was indexed through a link goes to its target, if one of these roots has it."""
    with writer.catalog.read() as view:
        folders = [it for it in view.folders() if (at := view.locate(it)) and at[0].id not in roots]
    links = [link for folder in folders for link in _links_in(folder)]
    with writer.edit() as edit:
        for link, target in links:
            old, new = edit.locate(link), edit.locate(target)
            record = old and edit.record(edit.id_in(old[0].id, old[1]) or 0)
            if not (record and new and new[0].id in roots and reaches(*new)):
                continue
            if edit.id_in(new[0].id, new[1]):
                edit.remove(record.id)
            else:  # without a ctime, the scan checks whether it was edited
                edit.move(record, File(new[0].id, new[1], record.size, record.mtime_ns))


def _links_in(folder: bytes) -> list[tuple[bytes, bytes]]:
    try:
        with os.scandir(folder) as entries:
            return [(it.path, os.path.realpath(it.path)) for it in entries if it.is_symlink()]
    except OSError:
        return []


def _adopt(edit: Edit, folder: bytes) -> None:
    if (place := edit.locate(folder)) and reaches(*place):
        return
    for root in edit.roots():
        with contextlib.suppress(OSError):
            if os.path.samefile(root.path, folder):  # by a new link, mount or spelling
                edit.update_root(replace(root, path=folder))
                return
    edit.update_root(replace(edit.add_root(folder), unfinished=True))


def _anchored(scope: Scope, text: str) -> list[bytes]:
    """A pattern as the root keeps it: confined to the scope, and free of the root's own path."""
    pattern = os.fsencode(text).rstrip(b"/")
    if pattern.startswith(b"./"):
        pattern = pattern[1:]
    elif pattern.startswith(b"/") and (inner := beneath(scope.path, os.path.realpath(pattern))):
        pattern = b"/" + inner
    if not (scope.top and pattern):
        return [pattern] if pattern else []
    top = b"/" + glob.escape(scope.top)
    return (
        [top + pattern] if pattern.startswith(b"/") else [top + j + pattern for j in (b"/", b"/*/")]
    )
