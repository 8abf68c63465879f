"""What passes between the writer and a worker."""

from typing import NamedTuple, TypeAlias

from engine.arrays import Bytes
from engine.errors import LookalikeError
from engine.networks.checkpoint import Checkpoint
from store.records import Content


class Task(NamedTuple):
    """A file as the scan saw it, and the methods to describe it with."""

    path: bytes
    size: int
    mtime_ns: int
    methods: tuple[str, ...]
    data: bytes | None = None  # for a worker that cannot see the file


class Unreadable(NamedTuple):
    """Why a file gave nothing. The fault is lasting if it lies in the file's content."""

    reason: str
    lasting: bool = True


# None: the file has changed or gone since the scan.
Outcome: TypeAlias = Content | Unreadable | None


class Reserve(NamedTuple):
    """A worker's sign of life. If `pixels` is not 0, it waits for leave to hold that many."""

    pixels: int


class Encode(NamedTuple):
    """A batch for the GPU. The worker waits for its tokens, or for None if there is no GPU."""

    checkpoint: Checkpoint
    squares: Bytes


class StartError(LookalikeError):
    """A worker cannot get its methods ready."""
