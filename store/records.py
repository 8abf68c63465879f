"""What the catalog holds. Field order is part of the format: see docs/format.md."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from io import BufferedReader, BytesIO
from typing import Any, NamedTuple

import msgspec
import xxhash

# Stands for a method's name wherever keypoints are counted, logged or published as signatures are.
KEYPOINTS = "keypoints"
THUMBNAILS = "thumbnails"
FINGERPRINTS = "fingerprints"
# The root of the pictures that were put under a key. No build scans it: it lies in the index.
KEYED = 0

Fields = dict[str, str | list[str]]


class Root(msgspec.Struct, frozen=True):
    """An indexed folder. A file belongs to the deepest root that contains it."""

    id: int
    path: bytes  # absolute, with links resolved
    exclude: tuple[bytes, ...] = ()
    mounts: tuple[bytes, ...] = ()  # sub-folders that were drives of their own
    skipped: dict[bytes, int] = {}  # files of kinds that are not read, by extension
    unscanned: dict[bytes, str] = {}  # folders whose images the last scan kept unseen, and why
    unfinished: bool = False  # a build began on it, and has not ended


class File(NamedTuple):
    """Where a file is, and what `stat` said of it."""

    root: int
    relative: bytes
    size: int
    mtime_ns: int
    ctime_ns: int = 0

    @property
    def stamp(self) -> int:
        """Changes whenever the file is moved, replaced or written to."""
        return stamp(*self)


class Content(NamedTuple):
    """All that is derived from a file's bytes."""

    digest: bytes
    width: int
    height: int
    format: str
    taken: datetime | None
    thumbnail: bytes  # may be empty
    regions: Mapping[str, tuple[bytes, bytes]]  # each method's packed signature and label map
    keypoints: bytes | None = None  # empty if the picture has none, None if none were sought
    note: str = ""  # what is odd about the file, such as "cut short"
    fingerprint: bytes = b""  # may be empty

    def is_whole(self, methods: Iterable[str]) -> bool:
        """Whether this is all that describing the file with these methods would give."""
        return bool(self.thumbnail) and self.keypoints is not None and {*methods} <= {*self.regions}


class Record(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An indexed image."""

    id: int
    root: int
    relative: bytes
    size: int
    mtime_ns: int
    digest: bytes
    width: int
    height: int
    format: str
    taken: datetime | None
    note: str = ""
    key: str | None = None  # the caller's, if the root is `KEYED`
    replaced: bool = False  # its id once had other content

    @property
    def date(self) -> datetime:
        """When the picture was taken, or else last modified, in local time."""
        try:
            return self.taken or datetime.fromtimestamp(self.mtime_ns // 10**9)
        except (OverflowError, OSError, ValueError):
            return datetime(1970, 1, 1)


class Failure(msgspec.Struct, frozen=True, array_like=True):
    """A file that could not be indexed, and is left alone for as long as its stamp is this one."""

    root: int
    relative: bytes
    stamp: int
    reason: str
    passing: bool = False  # the machine's fault, not the file's


class MethodRecord(msgspec.Struct, frozen=True):
    """How the stored signatures of a method were made."""

    version: int
    parameters: dict[str, Any]


class SnapshotDetails(msgspec.Struct, frozen=True):
    """What a generation of FAISS files holds, and how well its training still fits."""

    images: int
    trained_on: int = 0  # images
    changes: int = 0  # since the training
    quantisation_error: float = msgspec.field(default=0.0, name="misfit")  # at the training
    layout: int = 0
    files: dict[str, tuple[int, int, int]] = {}  # size, checksum of samples, checksum of the whole


class Snapshot(msgspec.Struct, frozen=True):
    """A method's published FAISS files, which reflect every change up to `sequence`."""

    generation: int
    sequence: int
    details: SnapshotDetails


class Header(msgspec.Struct):
    """The index's own record."""

    format: int
    index_id: str
    last_id: int = 0
    last_root: int = 0
    last_folder: int = 0
    sequence: int = 0  # counts the commits that changed signatures or keypoints
    roots: list[Root] = []
    methods: dict[str, MethodRecord] = {}
    slots: dict[str, int] = {}  # which tables hold each method
    revision: int = 0  # counts commits


def stamp(root: int, relative: bytes, size: int, mtime_ns: int, ctime_ns: int) -> int:
    """One number for a file's place and state. `ctime` betrays a tool that restores `mtime`."""
    return xxhash.xxh3_64_intdigest(b"%d %d %d %b" % (size, mtime_ns, ctime_ns, relative), root)


def digest_of(file: BufferedReader | BytesIO) -> bytes:
    """Identify a file's content."""
    file.seek(0)
    return hashlib.file_digest(file, xxhash.xxh3_128).digest()


def wall_seconds(moment: datetime) -> int:
    """A local time as a number that can be compared."""
    if moment.tzinfo:
        moment = moment.astimezone().replace(tzinfo=None)
    return (moment - datetime(1970, 1, 1)) // timedelta(seconds=1)


def beneath(folder: bytes, path: bytes) -> bytes | None:
    """`path` relative to `folder`: empty if they are the same, None if it lies outside."""
    if path == folder:
        return b""
    prefix = os.path.join(folder, b"")
    return path[len(prefix) :] if path.startswith(prefix) else None


def overlap(one: bytes, other: bytes) -> bool:
    """Whether either folder is the other, or lies in it."""
    return beneath(one, other) is not None or beneath(other, one) is not None
