"""Method `semantic`: DINOv2's tokens beside colour and texture, in the regions of `appearance`."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Self

import msgspec
import numpy as np
from PIL import Image

from engine.arrays import Bytes, Floats, Pixels
from engine.features import appearance, tokens
from engine.methods.base import Description, Method
from engine.network import SIDE, Tokens, cpu
from engine.network.checkpoint import Checkpoint
from engine.resize import WORKING_SIZE
from engine.segment.frame import inside_frame, restore_frame
from engine.segment.merging import merged_basins
from engine.signature import Grid

Encode = Callable[[Checkpoint, Bytes], list[Tokens]]

_REGIONS = 15  # as many as fit one page of the store
_STEP = 1 / 56  # a third of a meaning's spread along one axis, which suits four bits
_GRID = Grid(
    tokens.DIMENSION + appearance.DIMENSION,
    _STEP,
    origin=(-8 * _STEP,) * tokens.DIMENSION + (0.0,) * appearance.DIMENSION,
    bits=4,
)
_LOOK = 14 * _STEP  # the weight of colour and texture


class Semantic(Method, frozen=True):
    """What each region shows, and how it looks."""

    area_power: ClassVar[float] = 2

    model: str = "facebook/dinov2-small"  # a name on the Hugging Face hub, or a folder
    revision: str = ""

    @property
    def grid(self) -> Grid:
        return _GRID

    def pinned(self) -> Self:
        return msgspec.structs.replace(self, **Checkpoint.find(self.model, self.revision)._asdict())

    def describe(self, pixels: Pixels) -> Description:
        return self.describe_many([pixels])[0]

    def describe_many(
        self, pictures: Sequence[Pixels], encode: Encode = cpu.encode
    ) -> list[Description]:
        encoded = self._encode(pictures, encode)
        return [_describe(pixels, seen) for pixels, seen in zip(pictures, encoded, strict=True)]

    def colours(self, codes: Bytes) -> Floats:
        return appearance.mean_colours(codes[:, tokens.DIMENSION :])

    def _encode(self, pictures: Sequence[Pixels], encode: Encode) -> list[Tokens]:
        squares = np.empty((len(pictures), SIDE, SIDE, 3), np.uint8)
        for square, pixels in zip(squares, pictures, strict=True):
            inside = Image.fromarray(pixels[inside_frame(pixels)])
            square[:] = inside.resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        return encode(Checkpoint(self.model, self.revision), squares)


def _describe(pixels: Pixels, seen: Tokens) -> Description:
    inside = inside_frame(pixels)
    planes = appearance.Planes.of(pixels[inside], WORKING_SIZE)
    emphasis = np.array([0.7, 1, 1], np.float32)[:, None, None]
    labels = merged_basins(planes.coarse_lab * emphasis, _REGIONS)
    shares, meanings = tokens.region_meanings(seen, labels)
    features = np.hstack([meanings, _LOOK * appearance.region_features(planes, labels)])
    signature = _GRID.quantise(np.sqrt(shares), features)
    return Description(signature, restore_frame(labels, inside, pixels.shape))
