"""A query of embeddings, each sought in its own best region: words, or the thing in a box."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from engine import embeddings
from engine.arrays import Doubles, Floats, Ids, Labels
from engine.errors import BadRequestError
from engine.imaging.label_maps import unpack_label_map
from engine.methods.base import Phrase
from engine.metrics import load_metric
from engine.search.answer import Box, Explanation, Outline, Pair, Result
from engine.search.explanation import Variant
from engine.search.query import Query, QueryPicture, RegionQuery
from engine.search.request import Options
from engine.shortlist.cache import Shortlists
from engine.signature import Batch
from engine.signature_reader import SignatureReader, palettes_of

_PART_SHARE = 0.5  # how much the best region counts beside the whole picture, for a box
_ALL_OF = 0.12  # a text that scores this much below another counts e times as much
_ABSENT = 0.08  # a score up to this says nothing, so `without` starts there
# These bring the spread of a picture's and a palette's distances to that of the words' scores.
_PICTURE_WEIGHT, _COLOUR_WEIGHT = 0.25, 0.002
# One vector orders pictures only roughly, so several times more are compared region by region.
_DEPTH, _LEAST_DEPTH = 4, 1000
_HOT = 0.03  # a region that scores this much below the best is e times fainter in the heat map
# The network keeps notes on a picture's subject in plain background, whose vectors are short.
_LENGTH_POWER = 4
_BLUR = 1 / 14  # of a picture's side: one patch


def seeking_regions(reader: SignatureReader, query: RegionQuery | None, options: Options) -> Query:
    """For a method that reads text: the options' words, with any query by picture or colours."""
    other: RegionQuery | EmbeddingQuery | None = query
    picture, has_words = query.picture if query else None, options.text or options.without
    if has_words and options.metric:
        raise BadRequestError("metric does not go with text or without: leave one out")
    if query and options.part and not options.metric:
        part = query.variants[0]
        regions = [Phrase(it, _PART_SHARE) for it in embeddings.vectors_of(part.signature.codes)]
        other = EmbeddingQuery(reader, regions, part=part, picture=picture)
    if other and not has_words:
        return other
    read = reader.method.describe_text
    sought, unwanted = [*map(read, options.text)], [*map(read, options.without)]
    return EmbeddingQuery(reader, sought, unwanted, other, picture=picture)


@dataclass(frozen=True, eq=False)
class EmbeddingQuery(Query):
    """A phrase scores (1 - share) * cos(whole picture) + share * cos(best region) in a picture.

    The distance is 1 less the soft minimum of the texts' scores, or less the mean of a part's.
    """

    reader: SignatureReader
    sought: Sequence[Phrase]
    unwanted: Sequence[Phrase] = ()
    other: "RegionQuery | EmbeddingQuery | None" = None  # a picture, a part or colours, as well
    part: Variant | None = None  # if the phrases are its regions, and not texts
    picture: QueryPicture | None = None
    metric_name: str = "cosine"

    @property
    def label_map(self) -> bytes | None:
        source = self.part or self.other
        return source.label_map if source else None

    def candidates(
        self, shortlists: Shortlists, allowed: Ids | None, size: int
    ) -> Iterator[Ids] | None:
        rough = self._rough().candidates(shortlists, allowed, max(_DEPTH * size, _LEAST_DEPTH))
        return None if rough is None else map(self.refined, rough)

    def distances(self, batch: Batch, k: int | None = None, cutoff: float = math.inf) -> Doubles:
        return self._distances(batch, exact=True)

    def estimates(self, batch: Batch) -> Doubles:
        return self._distances(batch, exact=False)

    def explain(self, results: list[Result], in_full: bool) -> None:
        if self.other:
            self.other.explain(results, in_full)
        if not self.sought:
            return
        by_id = {result.id: result for result in results}
        ids, batch = self.reader.read(list(by_id))
        cosines = self._cosines(batch, self.sought)
        for place, id in enumerate(ids.tolist()):
            result, found = by_id[id], cosines[batch.rows(place)]
            labels = unpack_label_map(self.reader.view.label_map(self.reader.name, id) or b"")
            heats = np.exp((found[:-1] - found[:-1].max(axis=0)) / _HOT)
            heats *= embeddings.lengths_of(batch[place].codes)[:-1, None] ** _LENGTH_POWER
            if self.part:
                result.box = _hottest(heats @ self._weights(), labels, result)
            else:
                result.boxes = [_hottest(heat, labels, result) for heat in heats.T]
                result.box = result.boxes[0]
            if in_full and not result.explanation:
                result.explanation = self._explanation(found, labels, result.distance)

    def _distances(self, batch: Batch, exact: bool) -> Doubles:
        distances = np.zeros(len(batch))
        if self.sought:
            scores = self._scores(batch, self.sought)
            if self.part:
                distances += 1 - scores @ self._weights()
            else:
                distances += 1 + _ALL_OF * np.log(np.exp(-scores / _ALL_OF).mean(axis=1))
        if self.unwanted:
            excess = (self._scores(batch, self.unwanted) - _ABSENT).clip(min=0)
            distances += excess.sum(axis=1)
        if other := self.other:
            if other.reader.space == "palettes":
                batch = palettes_of(self.reader.method, batch)
            weight = _PICTURE_WEIGHT if other.picture else _COLOUR_WEIGHT
            distances += weight * (other.distances if exact else other.estimates)(batch)
        return distances

    def _scores(self, batch: Batch, phrases: Sequence[Phrase]) -> Doubles:
        """(signatures, phrases)"""
        cosines, wholes = self._cosines(batch, phrases), batch.starts[1:] - 1
        whole, shares = cosines[wholes], np.array([phrase.region_share for phrase in phrases])
        cosines[wholes] = -1
        return (1 - shares) * whole + shares * np.maximum.reduceat(cosines, batch.starts[:-1])

    def _cosines(self, batch: Batch, phrases: Sequence[Phrase]) -> Doubles:
        """(rows, phrases). Pictures compare best as directions; a text, as the model learnt to."""
        cosines = embeddings.cosines(batch.codes, np.array([it.vector for it in phrases]))
        return cosines if self.part else cosines * embeddings.lengths_of(batch.codes)[:, None]

    def _weights(self) -> Doubles:
        count = len(self.sought)
        return self.part.signature.weights if self.part else np.full(count, 1 / count)

    def _direction(self) -> Floats:
        """The vector whose product with a picture's centroid best predicts its distance."""
        direction = self._weights() @ [it.vector for it in self.sought] if self.sought else 0
        if isinstance(other := self.other, EmbeddingQuery):
            direction += _PICTURE_WEIGHT * other._direction()
        elif other and other.picture:
            signature = other.signatures[0]
            direction += (
                _PICTURE_WEIGHT * signature.weights @ embeddings.vectors_of(signature.codes)
            )
        return np.asarray(direction, np.float32)

    def _rough(self) -> Query:
        """A query that the shortlist can answer."""
        if self.other and not self.sought:
            return self.other
        signature = embeddings.signature_of(
            np.ones(1), self._direction()[None], np.zeros((1, 3), np.float32)
        )
        metric = load_metric("hausdorff-sum", directed=True)  # of single vectors, their distance
        return RegionQuery(self.reader, "", metric, [Variant(signature, b"")])

    def _explanation(self, cosines: Doubles, labels: Labels, distance: float) -> Explanation:
        """Each phrase meets its best region and the whole picture, which is the last."""
        numbers = (self.part and self.part.numbers) or range(len(self.sought))
        met = [
            (number, region, weight * share, 1 - column[region])
            for number, phrase, weight, column in zip(
                numbers, self.sought, self._weights(), cosines.T, strict=True
            )
            for region, share in [
                (int(column[:-1].argmax()), phrase.region_share),
                (len(column) - 1, 1 - phrase.region_share),
            ]
        ]
        # All else that the distance holds is spread evenly, so that the shares add up to it.
        scale = distance / (sum(flow * cost for *_, flow, cost in met) or 1)
        pairs = [
            Pair(number, region, float(flow), float(scale * cost), float(scale * flow * cost))
            for number, region, flow, cost in sorted(met, key=lambda pair: -pair[2])
        ]
        stripes = np.arange(len(self.sought), dtype=np.int32)[None]
        own = unpack_label_map(self.part.label_map) if self.part else stripes
        return Explanation(pairs, Outline.of(own), Outline.of(labels))


def _hottest(heat: Doubles, labels: Labels, result: Result) -> Box:
    """The box around the peak of the regions' heat, once that is blurred."""
    down, across = map(_blur, labels.shape)
    blurred = down @ heat[labels] @ across
    row, column = np.unravel_index(blurred.argmax(), labels.shape)
    warm = blurred >= blurred.max() / 2
    # Shrink to the unbroken run of warm columns through the peak, then to that of rows within it.
    left, right = _run(warm[slice(*_run(warm[:, column], row))].any(axis=0), column)
    top, bottom = _run(warm[:, left:right].any(axis=1), row)
    x, width = _in_pixels(left, right, labels.shape[1], result.width)
    y, height = _in_pixels(top, bottom, labels.shape[0], result.height)
    return x, y, width, height


def _blur(cells: int) -> Doubles:
    """A Gaussian filter along one side, as a matrix."""
    places = np.arange(cells) / (_BLUR * cells)
    return np.exp(-((places[:, None] - places) ** 2) / 2)


def _run(flags: np.ndarray, place: np.intp) -> tuple[int, int]:
    """The start and end of the run of true flags that holds a place."""
    gaps = np.flatnonzero(np.concatenate([[True], ~flags, [True]])) - 1
    after = gaps.searchsorted(place)
    return int(gaps[after - 1]) + 1, int(gaps[after])


def _in_pixels(start: int, end: int, cells: int, extent: int) -> tuple[int, int]:
    first = start * extent // cells
    return first, -(-end * extent // cells) - first
