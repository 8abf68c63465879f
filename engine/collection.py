"""The one read-only view of an index."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from engine.arrays import Doubles, Ids, Pixels
from engine.errors import BadRequestError
from engine.imaging import ImageSource, decode
from engine.imaging.drawing import side_by_side, stacked
from engine.metrics import load_metric
from engine.progress import Progress
from engine.search.answer import Answer, Image, Regions, Result, image_of
from engine.search.deadline import Deadline
from engine.search.query import Example, get_record, is_id, read_image
from engine.search.request import MAX_RESULTS, Filters, Options
from engine.search.search import Search
from engine.search.selection import choose_method, existing, select
from engine.shortlist.cache import Shortlists
from engine.signature_reader import SignatureReader
from engine.status import Status, status
from store.catalog import Catalog

if TYPE_CHECKING:
    from engine.duplicates import Known

Examples: TypeAlias = Example | Sequence[Example]


class Collection:
    """Indexed images to search. It sees later builds, and may be shared by threads and forks.

    An `image` is an id, a path, a file's bytes, a Pillow image or an array. `options` are the
    fields of `Options`, and `filters` those of `Filters`.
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
        **options: Any,
    ) -> Answer:
        """The images that look most like this one."""
        with self._search(Options.parse(options), image, like, unlike) as search:
            return search.answer()

    def shortlist(self, image: Example | None = None, **options: Any) -> list[int]:
        """The first stage alone: the ids that a search would rank, likeliest first."""
        parsed = Options.parse(options)
        for name in ("expand", "max_distance", "fold", "explain", "suggest"):
            if getattr(parsed, name) is not getattr(Options(), name):
                raise BadRequestError(f"{name} has no effect on a shortlist: pass it to rerank")
        with self._search(parsed, image) as search:
            return search.candidates()

    def rerank(
        self,
        image: Example | None,
        ids: Iterable[int],
        *,
        like: Examples = (),
        unlike: Examples = (),
        **options: Any,
    ) -> Answer:
        """The second stage alone: an exact search among the ids, or the first `shortlist`."""
        parsed = Options.parse(options)
        with self._search(parsed, image, like, unlike, list(ids)[: parsed.shortlist]) as search:
            return search.answer()

    def explanation_picture(self, image: Example, id: int, **options: Any) -> Pixels:
        """The query beside one indexed image, with matching regions in matching colours."""
        results = self.rerank(image, [id], **options | {"explain": True}).results
        if not results:
            raise BadRequestError(f"image {id} is not a result of this search")
        return self.draw(image, results)

    def draw(self, image: Example, results: Sequence[Result]) -> Pixels:
        """The same for any results of a search with `explain`, one under the other."""
        query = self._pixels(image)
        return stacked([side_by_side(query, self._pixels(it.id), it) for it in results])

    def describe(self, image: Example, method: str | None = None) -> Regions:
        """An image's regions, as the metrics see them."""
        with self._catalog.read() as view:
            reader = SignatureReader.open(view, choose_method(view, method)[0])
            return read_image(reader, image).regions(reader.name)

    def all_distances(
        self, method: str | None = None, metric: str | None = None, progress: Progress | None = None
    ) -> tuple[Ids, Doubles]:
        """Every id, and the distance between every two images, each pair solved once."""
        options = Options.parse({"method": method, "metric": metric})
        with self._catalog.read() as view:
            reader = SignatureReader.open(view, choose_method(view, options.method)[0])
            ids, batch = reader.read(view.described(reader.name))
        measure = load_metric(options.metric or reader.method.default_metric)
        matrix = np.zeros((len(ids), len(ids)))
        for row in range(1, len(ids)):
            matrix[row, :row] = measure.distances(batch[row], batch.take(np.arange(row)))
            if progress:
                progress("Comparing", math.comb(row + 1, 2), math.comb(len(ids), 2))
        return ids, matrix + matrix.T

    # Copies

    def duplicates(self, progress: Progress | None = None, **filters: Any) -> list[list[Image]]:
        """Groups of identical files and edited copies, each with its best first."""
        from engine import duplicates

        with self._catalog.read() as view:
            return duplicates.groups(view, select(view, Filters.parse(filters)), progress)

    def known(self, images: Iterable[ImageSource], progress: Progress | None = None) -> list[Known]:
        """For each picture, the copies of it that the index has."""
        from engine import duplicates

        with self._catalog.read() as view:
            return duplicates.known(view, images, progress)

    # Browsing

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
        return status(self.folder)

    def image(self, id: int) -> Image:
        with self._catalog.read() as view:
            return image_of(view, get_record(view, id))

    def thumbnail(self, id: int) -> bytes:
        """An upright sRGB JPEG with no metadata."""
        with self._catalog.read() as view:
            return view.thumbnail(get_record(view, id).id) or b""

    def browse(self, start: int = 0, limit: int = 100, **filters: Any) -> list[Image]:
        """The images whose ids come after `start`, in the order in which they were indexed."""
        if not 1 <= limit <= MAX_RESULTS:
            raise BadRequestError(f"bad limit {limit}: expected 1 to {MAX_RESULTS}")
        with self._catalog.read() as view:
            if (ids := select(view, Filters.parse(filters))) is None:
                records = view.records(start, limit)
            else:
                records = [get_record(view, id) for id in ids[ids > start][:limit]]
            return [image_of(view, record) for record in records]

    def sample(self, count: int, seed: int = 0) -> list[int]:
        """The ids of so many random images."""
        with self._catalog.read() as view:
            return np.random.default_rng(seed).permutation(view.select())[:count].tolist()

    def warm_up(self) -> None:
        """Load all that a search needs, so that the first one is as quick as the rest."""
        from engine.runtime.warming import warm_up

        with self._catalog.read() as view:
            warm_up(view, self._shortlists)

    @contextlib.contextmanager
    def _search(
        self,
        options: Options,
        image: Example | None,
        like: Examples = (),
        unlike: Examples = (),
        ids: list[int] | None = None,
    ) -> Iterator[Search]:
        deadline = Deadline(self._time_limit)
        with self._catalog.read() as view:
            among = None if ids is None else existing(view, ids)
            yield Search(
                view,
                self._shortlists,
                deadline,
                options,
                image,
                _listed(like),
                _listed(unlike),
                among,
            )

    def _pixels(self, image: Example) -> Pixels:
        return decode(self.thumbnail(image) if is_id(image) else image).pixels  # type: ignore[arg-type]


def _listed(examples: Examples | None) -> list[Example]:
    """Take one example where several may be given."""
    if isinstance(examples, np.ndarray) and examples.ndim == 1:  # ids, since it is no picture
        return examples.tolist()
    if isinstance(examples, list | tuple | set | range):
        return list(examples)
    return [] if examples is None else [examples]  # type: ignore[list-item]
