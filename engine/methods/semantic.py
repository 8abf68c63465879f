"""Method `semantic`: the regions of `appearance`, with what DINOv2 sees in each."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from PIL import Image

from engine.arrays import Bytes, Doubles, Floats, Pixels
from engine.features import appearance, tokens
from engine.imaging.borders import inside_frame, restore_frame
from engine.methods.appearance import Appearance
from engine.methods.base import Description, Method
from engine.networks import SIDE, Tokens, cpu
from engine.networks.checkpoint import Checkpoint
from engine.progress import Progress
from engine.signature import Batch, Quantiser, Signature

Encoder = Callable[[Checkpoint, Bytes], list[Tokens]]

_APPEARANCE = Appearance(regions=15)  # as many as fit one page of the store
_PART_APPEARANCE = Appearance(regions=8)  # a part holds few of its source's regions

# A region's features: its meaning, the codes that `appearance` gives it, and its size.
_LOOK = slice(tokens.DIMENSION, tokens.DIMENSION + appearance.DIMENSION)
_SIZE = slice(_LOOK.stop, _LOOK.stop + 2)
# A third of a meaning's spread along one axis, which suits four bits. It also sets the balance:
# the look comes to about half a meaning's length.
_STEP = 1 / 56
_ORIGIN = (-8 * _STEP,) * _LOOK.start + (0.0,) * (_SIZE.stop - _LOOK.start)
_QUANTISER = Quantiser(_SIZE.stop, _STEP, _ORIGIN, bits=4)

# Cut from its setting, a part means something else but looks the same, so its meaning is faded.
_MEANING_OF_PART = 0.15


class Semantic(Method, frozen=True):
    """What each region shows and how it looks, weighted by the network's attention."""

    version: ClassVar[int] = Appearance.version
    part_features: ClassVar[slice | None] = _LOOK
    most_chroma: ClassVar[float] = Appearance.most_chroma

    model: str = "facebook/dinov2-small"  # a name on the Hugging Face hub, or a folder
    revision: str = ""

    @property
    def quantiser(self) -> Quantiser:
        return _QUANTISER

    def overridden(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A revision belongs to one model, so naming another leaves it open."""
        same = settings.get("model", self.model) == self.model
        return super().overridden(settings if same else {"revision": "", **settings})

    def prepare(self, progress: Progress | None = None) -> None:
        cpu._exported(Checkpoint.find(self.model, self.revision))

    def pinned(self) -> Self:
        return msgspec.structs.replace(self, **Checkpoint.find(self.model, self.revision)._asdict())

    def describe(self, pixels: Pixels) -> Description:
        return self.describe_many([pixels])[0]

    def describe_many(
        self, pictures: Sequence[Pixels], encode: Encoder = cpu.encode
    ) -> list[Description]:
        """A build passes an `encode` that reaches the GPU."""
        descriptions = []
        for pixels, seen in zip(pictures, self._see(pictures, encode), strict=True):
            inside = inside_frame(pixels)
            look, labels = _APPEARANCE.describe(pixels[inside])
            attention, meanings = tokens.region_meanings(seen, labels)
            signature = _joined(np.sqrt(attention), meanings, look)
            descriptions.append(Description(signature, restore_frame(labels, inside, pixels.shape)))
        return descriptions

    def describe_part(self, pixels: Pixels) -> list[Description]:
        (seen,), inside = self._see([pixels], cpu.encode), inside_frame(pixels)
        variants = []
        for look, labels in _PART_APPEARANCE.describe_part(pixels[inside]):
            _, meanings = tokens.region_meanings(seen, labels)
            signature = _joined(look.weights, _MEANING_OF_PART * meanings, look)
            variants.append(Description(signature, restore_frame(labels, inside, pixels.shape)))
        return variants

    def colours(self, codes: Bytes) -> Floats:
        return _APPEARANCE.colours(np.ascontiguousarray(codes[:, _LOOK]))

    def areas(self, batch: Batch) -> Doubles:
        return (batch.codes[:, _SIZE].mean(axis=1) / 15).clip(min=1 / 60) ** 2

    def _see(self, pictures: Sequence[Pixels], encode: Encoder) -> list[Tokens]:
        squares = np.empty((len(pictures), SIDE, SIDE, 3), np.uint8)
        for square, pixels in zip(squares, pictures, strict=True):
            inside = Image.fromarray(pixels[inside_frame(pixels)])
            square[:] = np.asarray(inside.resize((SIDE, SIDE), Image.Resampling.BICUBIC))
        return encode(Checkpoint(self.model, self.revision), squares)


def _joined(weights: Doubles | Floats, meanings: Floats, look: Signature) -> Signature:
    """The size is the root of the area, rounded twice so that the codes' mean has half steps."""
    sizes = 15 * look.weights[:, None] / np.linalg.norm(look.weights) + (-0.25, 0.25)
    return _QUANTISER.quantise(weights, np.hstack([meanings, _STEP * look.codes, _STEP * sizes]))
