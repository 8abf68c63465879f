"""What the file system says of a picture: whether it is there, and what belongs with it."""

import contextlib
import functools
import os
import re
import stat
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from engine.images import Image, image_of
from engine.imaging import FORMATS, readable_extensions
from store.records import Record, Root
from store.view import View

SET_ASIDE = ".lookalike-removed"
# The name of a photo manager's folder, which moving a file out of would damage.
LIBRARY = rb"([^/]+\.(photos?library|migratedphotolibrary|aplibrary|cocatalog)|iphoto library)"
IN_LIBRARY = "is managed by a photo library"

# A sidecar has its picture's whole name and one of these, or its stem and one of the first.
_STEM_SIDECARS = (".xmp", ".aae", ".on1")
_SIDECARS = (*_STEM_SIDECARS, ".json", ".supplemental-metadata.json", ".pp3", ".dop", ".arp")
_NEGATIVES = frozenset(FORMATS["raw"].split())
_CLIPS = frozenset({"mov", "mp4", "wav"})


class Inode(NamedTuple):
    """The file to which a path leads."""

    status: os.stat_result
    linked: bool  # whether the path is a symbolic link

    @staticmethod
    def at(path: str | bytes) -> "Inode | None":
        try:
            status = os.lstat(path)
            if linked := stat.S_ISLNK(status.st_mode):
                status = os.stat(path)
        except OSError:
            return None
        return Inode(status, linked)

    @staticmethod
    def of(path: str | bytes, record: Record) -> "Inode | None":
        """None also if the file is no longer the one that was indexed."""
        inode = Inode.at(path)
        if not inode or inode.status.st_size != record.size:
            return None
        return (
            inode if record.key is not None or inode.status.st_mtime_ns == record.mtime_ns else None
        )

    @property
    def marks(self) -> set[object]:
        """Two names of one file share one of these: links, or a folder that is mounted twice.

        Two mounts of one network share are different devices. But no copy takes over `ctime`.
        """
        status = self.status
        return {
            (status.st_dev, status.st_ino),
            (status.st_ino, status.st_ctime_ns, status.st_mtime_ns),
        }

    def is_at(self, path: str | bytes) -> bool:
        other = Inode.at(path)
        return bool(other and self.marks & other.marks)

    @property
    def frees_space(self) -> bool:
        """Whether the file's bytes would go with this name."""
        return not self.linked and self.status.st_nlink == 1


class RankedFile(NamedTuple):
    """An indexed file, as it is on the disk now."""

    image: Image
    inode: Inode | None  # None if it is gone, or has changed
    tie: str  # why it must stay where it is, if it must
    standing: tuple[bool, ...]  # outranks quality
    merit: tuple[int, ...]  # decides between files of one quality


class Folders:
    """Finds the files that go with a picture. It lists each folder once."""

    def __init__(self) -> None:
        self._listing = functools.cache(_by_stem)

    def tie(self, path: str) -> str:
        """Why a picture must stay where it is whatever copies it has; empty if it need not."""
        if re.search(rb"/%b/" % LIBRARY, os.fsencode(path).lower()):
            return IN_LIBRARY
        own = _extension(path)
        for name in self._namesakes(path):
            other = _extension(name)
            if other in _CLIPS or (
                other in readable_extensions() | _NEGATIVES and _NEGATIVES & {own, other}
            ):
                return f"belongs with {name}"
        return ""

    def sidecars(self, path: str) -> list[str]:
        """Those that only this picture has: `a.jpg.xmp`, and `a.xmp` if there is no `a.png`."""
        folder, name = os.path.split(path)
        listing, shared = self._listing(folder), not all(map(is_sidecar, self._namesakes(path)))
        if is_sidecar(name):
            return []
        return [
            os.path.join(folder, other)
            for stem in (name, f"{name}.supplemental-metadata", _stem(name))
            for other in listing.get(stem.lower(), [])
            if _extends(other, name, _SIDECARS)
            or (not shared and _extends(other, _stem(name), _STEM_SIDECARS))
        ]

    def _namesakes(self, path: str) -> list[str]:
        folder, name = os.path.split(path)
        return [it for it in self._listing(folder).get(_stem(name).lower(), []) if it != name]


def files_of(
    view: View,
    records: Iterable[Record],
    folders: Folders,
    keep: Collection[int] = (),
    preferred: str | None = None,
) -> list[RankedFile]:
    """Files of one content, with the one to keep first. One that has several names comes once."""
    files = []
    for record in records:
        image = image_of(view, record)
        inode = Inode.of(image.path, record)
        if not inode and os.path.lexists(place_aside(view, record)):
            continue  # the watcher has yet to notice
        keyed = image.key is not None
        tie = "was put under a key" if keyed else folders.tie(image.path)
        standing = inode is not None, record.id in keep, not record.note
        merit = (
            not keyed,
            not (inode and inode.linked),
            bool(preferred and image.path.startswith(preferred)),
            bool(tie) or bool(inode and not inode.frees_space),
            bool(image.fields) or bool(folders.sidecars(image.path)),
            -record.mtime_ns,
            -len(record.relative),  # `a.jpg` before `a (1).jpg`
            -record.id,
        )
        files.append(RankedFile(image, inode, tie, standing, merit))
    files.sort(key=lambda file: (file.standing, file.merit), reverse=True)
    seen: set[object] = set()
    distinct = []
    for file in files:
        marks = file.inode.marks if file.inode else set()
        if not marks & seen:
            distinct.append(file)
        seen |= marks
    return distinct


def drives(root: Root) -> list[str]:
    """A root, and the drives mounted in it. Each has a `SET_ASIDE`: a rename cannot leave it."""
    return [os.fsdecode(os.path.join(root.path, top)) for top in (b"", *root.mounts)]


def place_aside(view: View, record: Record) -> str:
    """Where a file goes when it is removed."""
    path = Path(os.fsdecode(view.path(record)))
    top = max(filter(path.is_relative_to, drives(view.root(record.root))), key=len)
    return os.path.join(top, SET_ASIDE, path.relative_to(top))


def is_sidecar(name: str) -> bool:
    return name.lower().endswith(_SIDECARS)


def _extends(name: str, base: str, suffixes: tuple[str, ...]) -> bool:
    return name.startswith(base) and name[len(base) :].lower() in suffixes


def _by_stem(folder: str) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            names.setdefault(_stem(name).lower(), []).append(name)
    return names


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _extension(name: str) -> str:
    return name.rpartition(".")[2].lower()
