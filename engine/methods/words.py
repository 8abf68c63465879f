"""Method `words`: regions that follow SigLIP's tokens, with vectors in the space of its texts."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Annotated, ClassVar

import msgspec
import numpy as np
from PIL import Image

from engine import embeddings
from engine.arrays import Bytes, Doubles, Floats, Labels, Pixels
from engine.errors import LookalikeError
from engine.features.colour import to_lab
from engine.features.tokens import cluster_patches, unit
from engine.imaging.label_maps import LABEL_MAP_SIZE, resample
from engine.methods.base import Description, Fractions, Phrase, box_coverage
from engine.methods.pretrained import Pretrained
from engine.networks.checkpoint import WEIGHTS
from engine.signature import Batch, Quantiser

if TYPE_CHECKING:
    from engine.networks.siglip import Siglip

_SALIENCE = 0.3  # a patch weighs exp(this * its logit), so that small things keep their own regions
# A thing is best sought in a region, and a sentence in the whole picture.
_REGION_SHARE, _SHORT_TEXT = 0.6, 3


class Words(Pretrained, frozen=True):
    """What each region shows, in terms that a text can be compared with."""

    name: ClassVar[str] = "words"
    network_class: ClassVar[str] = "engine.networks.siglip:Siglip"
    default_size: ClassVar[int] = 1_500_800_904
    reads_text: ClassVar[bool] = True
    default_metric: ClassVar[str] = "hausdorff-area"  # ranks as well as the EMD here, and sooner

    model: str = "google/siglip2-base-patch16-224"
    regions: Annotated[int, msgspec.Meta(ge=1, le=64)] = 32

    @property
    def quantiser(self) -> Quantiser:
        return embeddings.QUANTISER

    def describe(self, pixels: Pixels) -> Description:
        """The last row is the whole picture. It has half of the weight, and no place in the map."""
        network = self._ready()
        patches = network.see(pixels)
        logits = patches.logits.mean(axis=1)
        salience = np.exp(_SALIENCE * (logits - logits.max()))
        labels = cluster_patches(patches.tokens, salience, self.regions)
        masks = (labels.ravel() == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
        centres = network.calibration
        vectors = network.pool(patches, masks) - [*[centres.region] * len(masks), centres.picture]
        weights = np.sqrt(masks.sum(axis=1), dtype=np.float64)
        signature = embeddings.signature_of(
            np.append(weights, weights.sum()),
            vectors @ centres.axes,
            _mean_colours(pixels, np.vstack([masks, np.ones_like(masks[0])])),
        )
        return Description(signature, _in_shape(labels, pixels))

    def describe_box(self, pixels: Pixels, box: Fractions) -> Description:
        """One region: the network sees the whole picture, and pools only the patches inside."""
        network = self._ready()
        patches = network.see(pixels)
        side = math.isqrt(len(patches.tokens))
        mask = box_coverage(box, (side, side)).reshape(1, -1).astype(np.float32)
        vector = network.pool(patches, mask / mask.max())[:1] - network.calibration.region
        signature = embeddings.signature_of(
            np.ones(1), vector @ network.calibration.axes, _mean_colours(pixels, mask)
        )
        outside = box_coverage(box, (LABEL_MAP_SIZE, LABEL_MAP_SIZE)) == 0
        return Description(signature, _in_shape(outside.astype(np.int32), pixels))

    def describe_text(self, text: str) -> Phrase:
        network = self._ready()
        tokens, centres = network.tokenize(text), network.calibration
        vector = unit((network.read(tokens) - centres.text) @ centres.axes)
        return Phrase(vector, _REGION_SHARE * _SHORT_TEXT / max(len(tokens), _SHORT_TEXT))

    def colours(self, codes: Bytes) -> Floats:
        return embeddings.colours_of(codes)

    def areas(self, batch: Batch) -> Doubles:
        areas = (2 * batch.weights) ** 2
        areas[batch.starts[1:] - 1] = 0
        return areas

    def _ready(self) -> Siglip:
        """Converts a model that is at hand, but leaves so large a download to a build."""
        network = self.network
        if not (network.folder.exists() or network.checkpoint.local(WEIGHTS)):
            raise LookalikeError(
                f"the model {self.model} is not on this machine: run `lookalike build --method "
                "words` to fetch it"
            )
        network.prepare()
        return network


def _mean_colours(pixels: Pixels, masks: Floats) -> Floats:
    """The mean CIELAB colour under each mask (regions, patches)."""
    side = math.isqrt(masks.shape[1])
    patches = np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BOX))
    return masks @ to_lab(patches).reshape(3, -1).T / masks.sum(axis=1, keepdims=True)


def _in_shape(labels: Labels, pixels: Pixels) -> Labels:
    """Stretch a square map towards the picture's shape. No row or column is lost."""
    scale = LABEL_MAP_SIZE / max(pixels.shape[:2])
    return resample(labels, *(max(round(side * scale), len(labels)) for side in pixels.shape[:2]))
