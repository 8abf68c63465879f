"""Walking a folder for pictures, past everything that is not one."""

import collections
import contextlib
import errno
import fnmatch
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from engine.duplicates.files import LIBRARY
from engine.imaging import readable_extensions
from store.records import Root, beneath
from store.view import AnyPath

# What NAS boxes and desktops leave among photos, besides hidden files.
_LITTER = {
    b"@eadir",
    b"@__thumb",
    b"@recycle",
    b"@recently-snapshot",
    b"#recycle",
    b"#snapshot",
    b"$recycle.bin",
    b"recycler",
    b"__macosx",
    b"lost+found",
    b"network trash folder",
    b"system volume information",
    b"thumbs.db",
    b"desktop.ini",
}
# The folders in which photo managers keep previews, as "parent/name" in lower case.
_PREVIEW_FOLDERS = [
    LIBRARY + rb"/(?!(originals|masters)$).*",
    rb".*\.(lrdata|lrcat-data)",  # Lightroom
    rb"captureone/cache",  # a Capture One session
    rb".*/ipod photo cache",  # iTunes
    rb"thumbs/[0-9a-f]{8}-[-0-9a-f]{27}",  # Immich
    rb"cache/thumbnails",  # PhotoPrism
    rb"appdata_\w+/preview",  # Nextcloud
]
_PREVIEWS = re.compile(b"|".join(_PREVIEW_FOLDERS))
_LEADS_NOWHERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class Scope(NamedTuple):
    """What to scan: a root, or one of its folders."""

    root: Root
    top: bytes = b""

    @property
    def path(self) -> bytes:
        return os.path.join(self.root.path, self.top) if self.top else self.root.path


def is_litter(name: bytes) -> bool:
    return name.startswith(b".") or name.lower() in _LITTER


def holds_previews(folder: bytes) -> bool:
    """Whether a folder is a photo manager's cache, by the last two names in its path."""
    return bool(_PREVIEWS.fullmatch(b"/".join(folder.lower().split(b"/")[-2:])))


def exclusion(patterns: Iterable[bytes]) -> re.Pattern[str] | None:
    """Matches "/" + a relative path if a pattern fits its end, or, starting with "/", all of it."""
    globs = [text if text[0] in "/*" else f"*/{text}" for text in map(os.fsdecode, patterns)]
    return re.compile("|".join(map(fnmatch.translate, globs))) if globs else None


def reaches(root: Root, relative: bytes) -> bool:
    """Whether a scan of the root gets as far as this path."""
    excluded = exclusion(root.exclude)
    path = b""
    for name in filter(None, relative.split(b"/")):
        path += b"/" + name
        if is_litter(name) or holds_previews(root.path + path):
            return False
        if excluded and excluded.match(os.fsdecode(path)):
            return False
    return True


class Scan:
    """One walk. Iterate for each picture's relative path and status, then read what else it met.

    Links to folders are not followed, so there are no loops and nothing is met twice.
    """

    def __init__(self, scope: Scope, roots: list[Root], index: bytes) -> None:
        self.skipped: collections.Counter[bytes] = collections.Counter()
        self.passed_over = 0  # excluded, previews, or links to what is indexed anyway
        self.unreadable: dict[bytes, str] = {}  # folders, and why
        self.mounts: list[bytes] = []
        self.outward_links: list[bytes] = []
        self._scope = scope
        self._roots = roots
        self._pattern = exclusion(scope.root.exclude)
        self._extensions = {extension.encode() for extension in readable_extensions()}
        self._fences = set()
        for path in (index, *(root.path for root in roots)):
            with contextlib.suppress(OSError):
                status = os.stat(path)
                self._fences.add((status.st_dev, status.st_ino))

    @classmethod
    def of_folder(cls, folder: AnyPath, index: AnyPath) -> Self:
        """A walk of any folder, indexed or not, for the pictures that `build` would read."""
        root = Root(0, os.path.realpath(os.fsencode(folder)))
        return cls(Scope(root), [root], os.fsencode(index))

    def __iter__(self) -> Iterator[tuple[bytes, os.stat_result]]:
        folders: list[tuple[bytes, int | None]] = [(self._scope.top, None)]
        while folders:
            folder, parent_device = folders.pop()
            path = os.path.join(self._scope.root.path, folder)
            try:
                status = os.stat(path)
                if parent_device is not None:
                    if (status.st_dev, status.st_ino) in self._fences:
                        continue
                    if status.st_dev != parent_device:
                        self.mounts.append(folder)
                children: list[bytes] = []
                yield from self._list(path, os.path.join(folder, b""), children)
                folders.extend((child, status.st_dev) for child in children)
            except OSError as error:
                self.unreadable[folder] = error.strerror or str(error)

    def _list(
        self, path: bytes, prefix: bytes, children: list[bytes]
    ) -> Iterator[tuple[bytes, os.stat_result]]:
        with os.scandir(path) as entries:
            for entry in entries:
                name = entry.name
                if is_litter(name):
                    continue
                relative = prefix + name
                try:
                    if self._is_excluded(relative) or self._is_a_second_name(entry):
                        self.passed_over += 1
                    elif entry.is_file():
                        stem, _, extension = name.lower().rpartition(b".")
                        if stem and extension in self._extensions:
                            yield relative, entry.stat()
                        else:
                            self.skipped[b"." + extension if stem else b"(none)"] += 1
                    elif holds_previews(entry.path):
                        self.passed_over += 1
                    elif entry.is_dir():
                        (self.outward_links if entry.is_symlink() else children).append(relative)
                except OSError as error:
                    if error.errno not in _LEADS_NOWHERE and not entry.is_symlink():
                        self.unreadable[prefix[:-1]] = f"{os.fsdecode(name)}: {error.strerror}"

    def _is_excluded(self, relative: bytes) -> bool:
        return bool(self._pattern and self._pattern.match("/" + os.fsdecode(relative)))

    def _is_a_second_name(self, entry: os.DirEntry[bytes]) -> bool:
        """Whether this is a link whose target is indexed under its own name."""
        if not entry.is_symlink():
            return False
        target = os.path.realpath(entry.path)
        extension = target.lower().rpartition(b".")[2]
        return (extension in self._extensions or os.path.isdir(target)) and any(
            (relative := beneath(root.path, target)) is not None and reaches(root, relative)
            for root in self._roots
        )
