"""What every method provides."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np

from engine.arrays import Bytes, Doubles, Floats, Labels, Pixels
from engine.progress import Progress
from engine.signature import Batch, Quantiser, Signature

Fractions: TypeAlias = tuple[float, float, float, float]  # x, y, width and height, from 0 to 1


class Description(NamedTuple):
    """A signature, and where its regions lie."""

    signature: Signature
    labels: Labels  # covers the whole picture, at the size that suited the method


class Phrase(NamedTuple):
    """A text, as a method that reads them sees it."""

    vector: Floats  # of unit length, in the space of `engine.embeddings`
    region_share: float  # how much a picture's best region counts, beside the whole picture


class Method(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Turns a picture into a signature. The fields are its parameters, which the index records."""

    version: ClassVar[int] = 1  # raised whenever the same picture would get another signature
    # What an index means if it was made before these parameters existed, and so lacks them.
    unrecorded: ClassVar[Mapping[str, Any]] = {}
    default_metric: ClassVar[str] = "emd"
    # Set if `describe_part` keeps only these features as they are: they then shortlist parts.
    part_features: ClassVar[slice | None] = None
    reads_text: ClassVar[bool] = False  # if so, its signatures are `engine.embeddings`
    most_chroma: ClassVar[float] = math.inf  # `colours` reports any more vivid colour as this

    @property
    def quantiser(self) -> Quantiser:
        """How the features are quantised."""
        raise NotImplementedError

    def overridden(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Its parameters, with some set anew."""
        return {**msgspec.to_builtins(self), **settings}

    def pinned(self) -> Self:
        """The same method with what it loads named exactly, as the index records it."""
        return self

    def download_size(self) -> int:
        """About how many bytes `prepare` has still to fetch. Asks no server."""
        return 0

    def prepare(self, progress: Progress | None = None) -> None:
        """Fetch and convert what `describe` needs. A build calls this once, before its workers."""

    def describe(self, pixels: Pixels) -> Description:
        """Describe a picture of any shape from 1x1 up to the working size, repeatably."""
        raise NotImplementedError

    def describe_many(self, pictures: Sequence[Pixels]) -> list[Description]:
        """Describe several pictures; a method that gains from batches overrides this."""
        return [self.describe(pixels) for pixels in pictures]

    def describe_part(self, pixels: Pixels) -> list[Description]:
        """Ways to read a picture that may be cut from a larger one. The best match counts.

        Without `part_features`, the first is what `describe` gives.
        """
        return [self.describe(pixels)]

    def describe_box(self, pixels: Pixels, box: Fractions) -> Description | None:
        """What lies in a box, or None if the picture's own regions, reweighted, tell that."""
        return None

    def describe_text(self, text: str) -> Phrase:
        """Only for a method that `reads_text`."""
        raise NotImplementedError

    def colours(self, codes: Bytes) -> Floats:
        """The mean CIELAB colour (regions, 3) that each region's codes imply."""
        raise NotImplementedError

    def areas(self, batch: Batch) -> Doubles:
        """Each region's area, up to 1, and in proportion within a signature."""
        return batch.weights


def box_coverage(box: Fractions, shape: tuple[int, ...]) -> Doubles:
    """How much of each cell of a grid (rows, columns) a box covers."""
    x, y, width, height = box
    down, across = (
        np.diff(np.arange(cells + 1).clip(start * cells, (start + length) * cells))
        for start, length, cells in [(y, height, shape[0]), (x, width, shape[1])]
    )
    return np.outer(down, across)
