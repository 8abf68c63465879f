"""From a file's bytes to everything that the index keeps of them."""

import io
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self, TypeAlias

from engine.errors import UnreadableImageError
from engine.imaging import Picture, decode, encode_jpeg
from engine.imaging.label_maps import pack_label_map
from engine.methods.base import Method
from engine.runtime.threads import one_thread
from indexer.files.reading import FileChangedError, open_unchanged
from store.records import Content, digest_of

Reserve: TypeAlias = Callable[[int], object]  # as `decode` takes it


class Task(NamedTuple):
    """A file as the scan saw it, and what to make of it."""

    path: bytes
    size: int
    mtime_ns: int
    methods: tuple[str, ...]
    keypoints: bool = True
    data: bytes | None = None  # to use in place of the file

    @classmethod
    def of(cls, data: bytes, methods: Sequence[str], keypoints: bool = True) -> Self:
        """A task for bytes that are in memory."""
        return cls(b"", len(data), 0, tuple(methods), keypoints, data)


class Unreadable(NamedTuple):
    """Why a file gave nothing. A passing fault is the machine's, and not in the file's content."""

    reason: str
    passing: bool = False

    @classmethod
    def of(cls, error: OSError) -> Self:
        return cls(error.strerror or str(error), passing=True)


# None: the file has changed or gone since the scan.
Outcome: TypeAlias = Content | Unreadable | None


class _Decoded(NamedTuple):
    picture: Picture
    digest: bytes


def describe(data: bytes, methods: Mapping[str, Method]) -> Content:
    """Decode and describe one file. Threads may share this, within the process's pixel budget.

    Parameters
    ----------
    data
        The file's content.
    methods
        The index's methods by name, as `engine.methods.recorded_method` gives them, prepared.

    Raises
    ------
    UnreadableImageError
        If the bytes are no picture.

    Examples
    --------
    >>> content = describe(Path("a.jpg").read_bytes(), {"appearance": load_method("appearance")})
    >>> list(content.regions)
    ['appearance']
    """
    return _contents([_decode(Task.of(data, ()), None)], methods, keypoints=True)[0]


def run_tasks(
    tasks: Sequence[Task], methods: Mapping[str, Method], reserve: Reserve
) -> list[Outcome]:
    """The same for a worker's chunk, in batches. A failure costs only the file that caused it."""
    outcomes: list[Outcome] = []
    for (names, keypoints), alike in itertools.groupby(tasks, lambda t: (t.methods, t.keypoints)):
        read = [_try_to_decode(task, reserve) for task in alike]
        reserve(0)
        decoded = [it for it in read if isinstance(it, _Decoded)]
        made = iter(_try_to_describe(decoded, {name: methods[name] for name in names}, keypoints))
        outcomes += [next(made) if isinstance(it, _Decoded) else it for it in read]
    return outcomes


def _decode(task: Task, reserve: Reserve | None) -> _Decoded:
    opened = (
        open_unchanged(task.path, task.size, task.mtime_ns)
        if task.data is None
        else io.BytesIO(task.data)
    )
    with opened as file:
        return _Decoded(decode(file, reserve=reserve), digest_of(file))


@one_thread()
def _contents(
    batch: Sequence[_Decoded], methods: Mapping[str, Method], keypoints: bool
) -> list[Content]:
    # Slow to import, and a build's own process needs neither.
    from engine.duplicates.fingerprints import fingerprint
    from engine.keypoints import detect

    pictures = [picture.pixels for picture, _ in batch]
    described = {name: method.describe_many(pictures) for name, method in methods.items()}
    return [
        Content(
            digest,
            picture.width,
            picture.height,
            picture.format,
            picture.taken,
            thumbnail=encode_jpeg(picture.pixels),
            regions={
                name: (made[place].signature.pack(), pack_label_map(made[place].labels))
                for name, made in described.items()
            },
            keypoints=detect(picture.pixels).pack() if keypoints else None,
            fingerprint=fingerprint(picture.pixels),
            note=picture.note,
        )
        for place, (picture, digest) in enumerate(batch)
    ]


def _try_to_decode(task: Task, reserve: Reserve) -> _Decoded | Unreadable | None:
    try:
        return _decode(task, reserve)
    except FileChangedError:
        return None
    except OSError as error:
        return Unreadable.of(error)
    except UnreadableImageError as error:
        return Unreadable(str(error), _is_passing(error.__cause__))


def _try_to_describe(
    batch: Sequence[_Decoded], methods: Mapping[str, Method], keypoints: bool
) -> Sequence[Content | Unreadable]:
    try:
        return _contents(batch, methods, keypoints) if batch else []
    except Exception as error:
        if len(batch) == 1:
            return [Unreadable(f"it could not be described: {error!r}", _is_passing(error))]
        return [_try_to_describe([one], methods, keypoints)[0] for one in batch]


def _is_passing(cause: BaseException | None) -> bool:
    """Whether the work was stopped by the machine or the network, and not by the file."""
    return isinstance(cause, MemoryError) or (isinstance(cause, OSError) and bool(cause.errno))
