"""Which pictures from outside an index it already has."""

import contextlib
import io
import os
from collections.abc import Iterable

from engine.arrays import Ids
from engine.duplicates import fingerprints
from engine.duplicates.candidates import MOST_CANDIDATES, Gallery, interleaved, voted
from engine.duplicates.comparison import compare
from engine.duplicates.files import Folders, Inode, RankedFile, files_of
from engine.duplicates.ledger import gallery_of, in_threads
from engine.duplicates.results import Known
from engine.duplicates.subjects import Subject, pixels_of
from engine.errors import UnreadableImageError
from engine.filters import Filters, select
from engine.imaging import MAX_FILE_SIZE, ImageSource, decode, encode_jpeg
from engine.keypoints import detect
from engine.keypoints.index import index_of
from engine.progress import Progress
from store.catalog import Catalog
from store.records import digest_of


def known(
    catalog: Catalog,
    images: Iterable[ImageSource],
    filters: Filters,
    progress: Progress | None = None,
) -> list[Known]:
    """An answer for each picture, in order. An unreadable one does not stop the others."""
    with catalog.read() as view:
        allowed = select(view, filters)
    gallery = gallery_of(catalog.read, progress)
    index = _Index(catalog, gallery if allowed is None else gallery.among(allowed), allowed)
    return list(in_threads(index.answer, list(images), "Comparing", progress))


class _Index:
    """The indexed pictures that pass the filters."""

    def __init__(self, catalog: Catalog, gallery: Gallery, allowed: Ids | None) -> None:
        self._catalog = catalog
        self._gallery = gallery
        self._allowed = allowed
        self._folders = Folders()

    def answer(self, image: ImageSource) -> Known:
        path = os.fsdecode(image) if isinstance(image, str | os.PathLike) else None
        content = _content(image)
        digest = digest_of(io.BytesIO(content)) if content else None
        files = self._files(digest, path) if digest else []
        identical = bool(files)
        if not any(file.inode for file in files):
            try:
                copies = self._copies(_subject(image, content), digest, path)
            except UnreadableImageError as error:
                return Known(error=str(error))
            if not files or any(file.inode for file in copies):
                files, identical = copies, False
        missing = bool(files) and not files[0].inode
        return Known([file.image for file in files], identical, missing)

    def _copies(self, subject: Subject, own: bytes | None, path: str | None) -> list[RankedFile]:
        assert subject.keypoints is not None
        [ids], _ = self._gallery.like(subject.fingerprint[None])
        with self._catalog.read() as view:
            ids = interleaved(
                ids, voted(index_of(view), subject.keypoints, self._allowed, every=True)
            )
            records = {it.digest: it for it in map(view.record, ids) if it and it.digest != own}
            likeliest = list(records.values())[:MOST_CANDIDATES]
            others = {record.digest: Subject.indexed(view, record) for record in likeliest}
        copies = [
            (not file.inode, verdict.better, -file.image.size, place, file)
            for digest, other in others.items()
            if (verdict := compare(subject, other, thorough=False)).is_copy
            for place, file in enumerate(self._files(digest, path))
        ]
        return [copy[-1] for copy in sorted(copies, key=lambda copy: copy[:-1])]

    def _files(self, digest: bytes, path: str | None) -> list[RankedFile]:
        """Another name for the file in question is no copy of it, and may go when it does."""
        itself = Inode.at(path) if path else None
        with self._catalog.read() as view:
            records = [
                record
                for record in view.records_with(digest)
                if self._allowed is None or record.id in self._allowed
            ]
            if path and itself:
                own = view.id_at(path)
                records = [
                    record
                    for record in records
                    if record.id == own or not itself.is_at(view.path(record))
                ]
            return files_of(view, records, self._folders)


def _content(image: ImageSource) -> bytes | None:
    """None for pixels, and for a file that cannot be read: decoding will tell why."""
    if isinstance(image, str | os.PathLike) and os.path.isfile(image):
        with contextlib.suppress(OSError), open(image, "rb") as file:
            return file.read() if os.path.getsize(image) <= MAX_FILE_SIZE else None
    return image if isinstance(image, bytes) else None


def _subject(image: ImageSource, content: bytes | None) -> Subject:
    picture = decode(image)
    [vector] = fingerprints.unpack([fingerprints.fingerprint(picture.pixels)])
    thumbnail = pixels_of(encode_jpeg(picture.pixels))  # as the index would hold it
    size = picture.width, picture.height
    return Subject(
        thumbnail, vector, detect(picture.pixels, query=True), size, picture.taken, lambda: content
    )
