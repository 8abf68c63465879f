"""From the folders that a user names to the roots, or parts of roots, that a build scans."""

import contextlib
import glob
import os
from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from indexer.files.scan import Scope, reaches
from store.edit import Edit
from store.records import beneath
from store.view import AnyPath, View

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
