"""Which pictures from outside an index it already has."""

import collections
import contextlib
import functools
import io
import os
from collections.abc import Iterable

import msgspec

from engine.duplicates.candidates import Candidate, Gallery
from engine.duplicates.grouping import confirmed
from engine.duplicates.indexed import Holding, holdings, seniority, worth
from engine.duplicates.specimen import Specimen, examine
from engine.errors import UnreadableImageError
from engine.images import Image, image_of
from engine.imaging import ImageSource, decode, encode_jpeg
from engine.progress import Progress, tracked
from store.records import Record, digest_of
from store.view import View

_BATCH = 10_000  # pictures whose thumbnails are held in memory at once


class Known(msgspec.Struct):
    """What an index has of a picture."""

    copies: list[Image] = []  # best first; none if the picture is new
    identical: bool = False  # whether those have its very bytes
    error: str | None = None  # why it could not be read


def known(
    view: View, images: Iterable[ImageSource], progress: Progress | None = None
) -> list[Known]:
    """An answer for each picture, in order. An unreadable one does not stop the others."""
    index = _Index(view, progress)
    answers: list[Known] = []
    waiting: dict[int, Specimen] = {}
    for number, image in enumerate(tracked(list(images), "Reading pictures", progress)):
        answers.append(answer := Known())
        if identical := _identical(view, image):
            answer.copies = [image_of(view, record) for record in identical]
            answer.identical = True
            continue
        try:
            picture = decode(image)
        except UnreadableImageError as error:
            answer.error = str(error)
            continue
        thumbnail = functools.partial(bytes, encode_jpeg(picture.pixels))
        waiting[number] = examine(thumbnail, picture.taken)
        if len(waiting) == _BATCH:
            index.answer(waiting, answers)
            waiting.clear()
    if waiting:
        index.answer(waiting, answers)
    return answers


def _identical(view: View, image: ImageSource) -> list[Record]:
    if isinstance(image, bytes):
        return sorted(view.records_with(digest_of(io.BytesIO(image))), key=seniority)
    if isinstance(image, str | os.PathLike) and os.path.isfile(image):
        with contextlib.suppress(OSError), open(image, "rb") as file:  # decoding will say why
            return sorted(view.records_with(digest_of(file)), key=seniority)
    return []


class _Index:
    """The indexed pictures, whose thumbnails are read only if some file is not known by content."""

    def __init__(self, view: View, progress: Progress | None) -> None:
        self._view = view
        self._progress = progress

    def answer(self, specimens: dict[int, Specimen], answers: list[Known]) -> None:
        candidates = self._candidates(specimens)
        for number in tracked(specimens, "Comparing", self._progress):
            answers[number].copies = [
                image_of(self._view, record)
                for place in sorted({place for place, _ in confirmed(candidates[number])})
                for record in sorted(self._held[place].records, key=seniority)
            ]

    def _candidates(self, specimens: dict[int, Specimen]) -> dict[int, list[tuple[int, Candidate]]]:
        """Either side may be the one that was trimmed, so each is sought in the other."""
        outsiders = Gallery(len(specimens))
        best: dict[int, dict[int, Candidate]] = collections.defaultdict(dict)
        for number, specimen in specimens.items():
            outsiders.add(number, specimen)
            best[number].update(self._gallery.within(specimen))
        for place, holding in enumerate(tracked(self._held, "Searching", self._progress)):
            for number, candidate in outsiders.within(holding.specimen):
                if candidate.cosine > best[number].setdefault(place, candidate).cosine:
                    best[number][place] = candidate
        return {number: list(found.items()) for number, found in best.items()}

    @functools.cached_property
    def _held(self) -> list[Holding]:
        return sorted(holdings(self._view, self._view.select(), self._progress), key=worth)

    @functools.cached_property
    def _gallery(self) -> Gallery:
        gallery = Gallery(len(self._held))
        for place, holding in enumerate(self._held):
            gallery.add(place, holding.specimen)
        return gallery
