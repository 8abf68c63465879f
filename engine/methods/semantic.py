"""Method `semantic`: the regions of `appearance`, with what DINOv2 sees in each."""

from typing import ClassVar

import numpy as np

from engine.arrays import Bytes, Doubles, Floats, Pixels
from engine.features import appearance, tokens
from engine.imaging.borders import inside_frame, restore_frame
from engine.methods.appearance import Appearance
from engine.methods.base import Description
from engine.methods.pretrained import Pretrained
from engine.signature import Batch, Quantiser, Signature

_APPEARANCE = Appearance(regions=15)  # as many as fit one page of the store
_PART_APPEARANCE = Appearance(regions=8)  # a part holds few of its source's regions

# A region's features: its embedding, the codes that `appearance` gives it, and its size.
_LOOK = slice(tokens.DIMENSION, tokens.DIMENSION + appearance.DIMENSION)
_SIZE = slice(_LOOK.stop, _LOOK.stop + 2)
# A third of an embedding's spread along one axis, which suits four bits. It also sets the balance:
# the look comes to about half an embedding's length.
_STEP = 1 / 56
_ORIGIN = (-8 * _STEP,) * _LOOK.start + (0.0,) * (_SIZE.stop - _LOOK.start)
_QUANTISER = Quantiser(_SIZE.stop, _STEP, _ORIGIN, bits=4)

# Cut from its setting, a part means something else but looks the same, so its embedding is faded.
_EMBEDDING_OF_PART = 0.15


class Semantic(Pretrained, frozen=True):
    """What each region shows and how it looks, weighted by the network's attention."""

    name: ClassVar[str] = "semantic"
    network_class: ClassVar[str] = "engine.networks.dinov2:Dinov2"
    default_size: ClassVar[int] = 88_249_960
    version: ClassVar[int] = Appearance.version
    part_features: ClassVar[slice | None] = _LOOK
    most_chroma: ClassVar[float] = Appearance.most_chroma

    model: str = "facebook/dinov2-small"

    @property
    def quantiser(self) -> Quantiser:
        return _QUANTISER

    def describe(self, pixels: Pixels) -> Description:
        inside = inside_frame(pixels)
        look, labels = _APPEARANCE.describe(pixels[inside])
        attention, embeddings = tokens.region_embeddings(self._see(pixels[inside]), labels)
        signature = _joined(np.sqrt(attention), embeddings, look)
        return Description(signature, restore_frame(labels, inside, pixels.shape))

    def describe_part(self, pixels: Pixels) -> list[Description]:
        inside = inside_frame(pixels)
        seen, variants = self._see(pixels[inside]), []
        for look, labels in _PART_APPEARANCE.describe_part(pixels[inside]):
            _, embeddings = tokens.region_embeddings(seen, labels)
            signature = _joined(look.weights, _EMBEDDING_OF_PART * embeddings, look)
            variants.append(Description(signature, restore_frame(labels, inside, pixels.shape)))
        return variants

    def colours(self, codes: Bytes) -> Floats:
        return _APPEARANCE.colours(np.ascontiguousarray(codes[:, _LOOK]))

    def areas(self, batch: Batch) -> Doubles:
        return (batch.codes[:, _SIZE].mean(axis=1) / 15).clip(min=1 / 60) ** 2

    def _see(self, pixels: Pixels) -> tokens.Tokens:
        self.prepare()  # the model is small enough to fetch in the middle of a search
        return self.network.see(pixels)


def _joined(weights: Doubles | Floats, embeddings: Floats, look: Signature) -> Signature:
    """The size is the root of the area, rounded twice so that the codes' mean has half steps."""
    sizes = 15 * look.weights[:, None] / np.linalg.norm(look.weights) + (-0.25, 0.25)
    return _QUANTISER.quantise(weights, np.hstack([embeddings, _STEP * look.codes, _STEP * sizes]))
