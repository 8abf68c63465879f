"""The one read-only view of an index."""

from __future__ import annotations

import contextlib
import datetime
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Unpack

import msgspec
import numpy as np

from engine import browsing
from engine.arrays import Doubles, Ids, Pixels
from engine.errors import BadRequestError
from engine.filters import FilterArguments, Filters, select
from engine.images import Image, Reference, get_record, image_of
from engine.imaging import ImageSource
from engine.metrics import load_metric
from engine.progress import Progress
from engine.runtime.threads import one_thread
from engine.search import pipeline
from engine.search.answer import Answer, Box, Candidate, Regions, Result
from engine.search.deadline import Deadline
from engine.search.picture import Example, open_picture, picture_query
from engine.search.request import MAX_RESULTS, Options, SearchArguments
from engine.search.search import Search
from engine.search.selection import EmptyIndexError, choose_method, resolve
from engine.shortlist.cache import Shortlists
from engine.signature_reader import SignatureReader
from engine.status import Status, status
from store.catalog import Catalog
from store.view import View

if TYPE_CHECKING:
    from engine.duplicates.results import Findings, Known

Examples: TypeAlias = Example | Sequence[Example]
_AFTER_THE_SHORTLIST = ("expand", "max_distance", "fold", "group_by", "explain", "suggest")


class Collection:
    """Indexed images to search. It sees later builds, and may be shared by threads and forks.

    Wherever a call takes an `image`, that is an id, a key, a path, a file's bytes, a Pillow image,
    or an array of shape (height, width) or (height, width, 3 or 4).
    """

    def __init__(
        self, index: str | os.PathLike[str] | None = None, *, time_limit: float | None = None
    ) -> None:
        self._catalog = Catalog.open(index)
        self._shortlists = Shortlists(self._catalog)
        self._time_limit = time_limit

    # Searching

    def search(
        self,
        image: Example | None = None,
        *,
        like: Examples = (),
        unlike: Examples = (),
        **options: Unpack[SearchArguments],
    ) -> Answer:
        """Find the images that are most like a picture, some words or some colours.

        Parameters
        ----------
        image
            The picture to search with. Leave it out to search by `text` or `colour` alone.
        like, unlike
            Further pictures, of which to find more or less.
        **options
            Those of `lookalike search`, spelled with `_`. `engine.search.request` describes each.

        Examples
        --------
        >>> collection.search("beach.jpg", box=(40, 10, 200, 150), k=5).results[0].path
        >>> collection.search(text="dog", where={"album": ["2019", "2020"]})
        """
        request = pipeline.Request(Options.parse(options), image, _listed(like), _listed(unlike))
        with self._catalog.read() as view:
            return self._answer(view, request)

    def shortlist(
        self, image: Example | None = None, **options: Unpack[SearchArguments]
    ) -> list[int]:
        """The first stage alone: the ids that a search would rank, likeliest first.

        There are `shortlist` of them, or as many times that as a given `offset + k` needs.

        Examples
        --------
        >>> ids = collection.shortlist("beach.jpg", shortlist=50)
        >>> collection.rerank("beach.jpg", [id for id in ids if may_see(id)], k=10)
        """
        with self._catalog.read() as view, contextlib.suppress(EmptyIndexError):
            return self._shortlist(view, image, options)[1].tolist()
        return []

    def candidates(
        self, image: Example | None = None, **options: Unpack[SearchArguments]
    ) -> list[Candidate]:
        """The same images with their paths, keys and fields, by rising `estimate`."""
        with self._catalog.read() as view, contextlib.suppress(EmptyIndexError):
            search, ids = self._shortlist(view, image, options)
            ids, batch = search.query.reader.read(ids)
            estimates = search.query.estimates(batch).tolist() if len(ids) else []
            return [
                Candidate(**msgspec.structs.asdict(_image(view, id)), estimate=estimate)
                for estimate, id in sorted(zip(estimates, ids.tolist(), strict=True))
            ]
        return []

    def rerank(
        self,
        image: Example | None,
        ids: Iterable[int | str],
        *,
        like: Examples = (),
        unlike: Examples = (),
        **options: Unpack[SearchArguments],
    ) -> Answer:
        """The second stage alone: an exact search among some images.

        Parameters
        ----------
        ids
            Up to 10,000 ids or keys; with `shortlist`, only the first so many count. Those that the
            index lacks are listed in the answer's `missing`.
        image, like, unlike, **options
            As for `search`.
        """
        parsed = Options.parse(options)
        with self._catalog.read() as view:
            among, missing = resolve(view, list(ids)[: parsed.shortlist])
            request = pipeline.Request(parsed, image, _listed(like), _listed(unlike), among)
            return msgspec.structs.replace(self._answer(view, request), missing=missing)

    def explanation_picture(
        self, image: Example | None, id: Reference, **options: Unpack[SearchArguments]
    ) -> Pixels:
        """The query beside one indexed image, as `draw` draws it."""
        options["explain"] = True
        if results := self.rerank(image, [self.image(id).id], **options).results:
            return self.draw(image, results, box=Options.parse(options).box)
        raise BadRequestError(f"image {id} is not a result of this search")

    def draw(
        self, image: Example | None, results: Sequence[Result], *, box: Box | None = None
    ) -> Pixels:
        """Draw why each result of a search with `explain` matched, one under the other.

        Parameters
        ----------
        image, box
            Those of the search.

        Returns
        -------
        An array of bytes (height, width, 3).
        """
        from engine.search.drawing import side_by_side, stacked

        with self._catalog.read() as view:
            query = None if image is None else open_picture(view, image)
            pixels = query.pixels if query else None
            if query and box:
                size = np.tile(query.pixels.shape[1::-1], 2)
                box = tuple((size * query.fractions(box)).astype(int).tolist())
            found = (open_picture(view, result.id).pixels for result in results)
            return stacked(
                [side_by_side(pixels, *pair, box) for pair in zip(found, results, strict=True)]
            )

    def describe(self, image: Example, method: str | None = None) -> Regions:
        """An image's regions as the metrics see them: `weights` (n,) and `features` (n, d)."""
        with self._catalog.read() as view:
            reader = SignatureReader.open(view, choose_method(view, Options(method=method))[0])
            return picture_query(reader, open_picture(view, image), Options()).regions()

    def all_distances(
        self, method: str | None = None, metric: str | None = None, progress: Progress | None = None
    ) -> tuple[Ids, Doubles]:
        """Every id (n,), and the distance between every two images (n, n), each solved once."""
        options = Options.parse({"method": method, "metric": metric})
        with self._catalog.read() as view:
            reader = SignatureReader.open(view, choose_method(view, options)[0])
            ids, batch = reader.read(view.described(reader.name))
        measure = load_metric(options.metric or reader.method.default_metric)
        matrix = np.zeros((len(ids), len(ids)))
        for row in range(1, len(ids)):
            matrix[row, :row] = measure.distances(batch[row], batch.take(np.arange(row)))
            if progress:
                progress("Comparing", math.comb(row + 1, 2), math.comb(len(ids), 2))
        return ids, matrix + matrix.T

    # Duplicates

    def duplicates(
        self, progress: Progress | None = None, **filters: Unpack[FilterArguments]
    ) -> list[list[Image]]:
        """Groups of identical files and edited copies, each with its best first."""
        return [group.images for group in self.duplicate_groups(progress, **filters).groups]

    def duplicate_groups(
        self,
        progress: Progress | None = None,
        *,
        similar: bool = False,
        prefer: str | os.PathLike[str] | None = None,
        keep: Sequence[int] = (),
        elsewhere: bool = False,
        **filters: Unpack[FilterArguments],
    ) -> Findings:
        """The same groups, with each file's role and whether it is spare.

        Parameters
        ----------
        progress
            Is told the stage, and how much of it is done.
        similar
            Group bursts and near-identical shots instead, the sharpest first.
        prefer
            Of equally good files, the one in this folder is the best.
        keep
            The ids of pictures that are to be the best of their groups.
        elsewhere
            With `under`, also list the copies that lie in other folders.

        Examples
        --------
        >>> [member.role for member in collection.duplicate_groups().groups[0].members]
        ['best', 'identical', 'resaved']
        """
        from engine.duplicates.results import Choices
        from engine.duplicates.roles import find

        choices = Choices(
            similar=similar,
            prefer=os.fspath(prefer) if prefer else None,
            keep=tuple(keep),
            elsewhere=elsewhere,
        )
        return find(self._catalog, Filters.parse(filters), choices, progress)

    def known(
        self,
        images: Iterable[ImageSource],
        progress: Progress | None = None,
        **filters: Unpack[FilterArguments],
    ) -> list[Known]:
        """For each picture, the copies of it that the index has."""
        from engine.duplicates.outside import known

        return known(self._catalog, images, Filters.parse(filters), progress)

    # Browsing

    def image(self, id: Reference) -> Image:
        """The facts of the image that has this id, key or path."""
        with self._catalog.read() as view:
            return _image(view, id)

    def thumbnail(self, id: Reference) -> bytes:
        """An upright sRGB JPEG with no metadata."""
        with self._catalog.read() as view:
            return view.thumbnail(get_record(view, id).id) or b""

    def original(self, id: Reference) -> bytes | None:
        """The file of a picture that was put under a key. None for a folder's picture."""
        with self._catalog.read() as view:
            return view.original(get_record(view, id))

    def browse(
        self, start: int = 0, limit: int = 100, **filters: Unpack[FilterArguments]
    ) -> list[Image]:
        """The images whose ids come after `start`, in the order in which they were indexed."""
        if not 1 <= limit <= MAX_RESULTS:
            raise BadRequestError(f"bad limit {limit}: expected 1 to {MAX_RESULTS}")
        with self._catalog.read() as view:
            if (ids := select(view, Filters.parse(filters))) is None:
                return [image_of(view, record) for record in view.records(start, limit)]
            return [_image(view, id) for id in ids[ids > start][:limit]]

    def timeline(
        self,
        offset: int = 0,
        limit: int = 100,
        *,
        date: datetime.datetime | None = None,
        id: int = 0,
        **filters: Unpack[FilterArguments],
    ) -> browsing.Timeline:
        """Any run of the pictures, the newest first. `date` and `id` name a place to count from."""
        with self._catalog.read() as view:
            return browsing.timeline(view, Filters.parse(filters), offset, limit, date, id)

    def months(self, **filters: Unpack[FilterArguments]) -> list[browsing.Month]:
        """The months that have pictures, with their counts."""
        with self._catalog.read() as view:
            return browsing.months(view, Filters.parse(filters))

    def folders(self, name: str = "", limit: int = 100) -> list[browsing.Folder]:
        """The folders that have `name` in their paths."""
        with self._catalog.read() as view:
            return browsing.folders(view, name, limit)

    def sample(self, count: int, seed: int = 0) -> list[int]:
        """The ids of so many random images."""
        with self._catalog.read() as view:
            return np.random.default_rng(seed).permutation(view.select())[:count].tolist()

    # The index itself

    @property
    def folder(self) -> Path:
        return self._catalog.folder

    @property
    def revision(self) -> tuple[str, int]:
        """Changes whenever the index does."""
        with self._catalog.read() as view:
            return view.index_id, view.revision

    def roots(self) -> list[str]:
        """The indexed folders. Unlike `status`, this touches none of them."""
        with self._catalog.read() as view:
            return [os.fsdecode(root.path) for root in view.roots()]

    def status(self) -> Status:
        """What `lookalike status` prints."""
        return status(self.folder)

    @one_thread()
    def warm_up(self) -> None:
        """Load all that a search needs, so that the first one is as quick as the rest."""
        from engine.runtime.warming import warm_up

        with self._catalog.read() as view:
            warm_up(view, self._shortlists)

    def _begin(self, view: View, request: pipeline.Request) -> Search:
        return pipeline.begin(view, self._shortlists, Deadline(self._time_limit), request)

    @one_thread()
    def _answer(self, view: View, request: pipeline.Request) -> Answer:
        try:
            return pipeline.answer(self._begin(view, request))
        except EmptyIndexError as error:
            return pipeline.empty_answer(request.options, note=str(error))

    @one_thread()
    def _shortlist(
        self, view: View, image: Example | None, given: SearchArguments
    ) -> tuple[Search, Ids]:
        options = Options.parse({**given, "k": 1} if given.get("k") is None else given)
        for name in _AFTER_THE_SHORTLIST:
            if getattr(options, name) is not getattr(Options(), name):
                raise BadRequestError(f"{name} has no effect on a shortlist: pass it to rerank")
        search = self._begin(view, pipeline.Request(options, image))
        return search, search.retriever.candidates(options.offset + options.k)


def _image(view: View, image: Reference) -> Image:
    return image_of(view, get_record(view, image))


def _listed(examples: Examples | None) -> list[Example]:
    """Take one example where several may be given."""
    if isinstance(examples, np.ndarray) and examples.ndim == 1:  # ids, since it is no picture
        return examples.tolist()
    if isinstance(examples, list | tuple | set | range):
        return list(examples)
    return [] if examples is None else [examples]  # type: ignore[list-item]
