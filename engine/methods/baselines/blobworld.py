"""Segmentation as in Blobworld (Carson et al.): a Gaussian mixture on colour, texture and place."""

import numpy as np
from scipy import ndimage
from skimage.measure import label

from engine.arrays import Doubles, Floats, Labels, Pixels
from engine.errors import LookalikeError
from engine.features.colour import to_lab
from engine.methods.baselines.segmenter import Segmenter, absorb_small

try:
    from sklearn.mixture import GaussianMixture
except ImportError:
    raise LookalikeError(
        "blobworld needs scikit-learn: install Lookalike with its extra `rivals`"
    ) from None

_SIGMAS = (0.5, 1.0, 1.5, 2.5, 3.5)
_POLARITY_SETTLED = 0.02
_UNIFORM_CONTRAST = 0.1
_COMPONENTS = range(2, 6)
_SAMPLE = 1500  # pixels that a mixture is fitted to
_FITTING = {"tol": 0.005, "reg_covar": 1e-4, "init_params": "k-means++", "random_state": 0}
_LEAST_SHARE = 0.01


class Blobworld(Segmenter, frozen=True):
    """The watershed paper's "EMD E-M"."""

    def segment(self, pixels: Pixels) -> Labels:
        height, width, _ = pixels.shape
        if height * width < max(_COMPONENTS):
            return np.zeros((height, width), np.int32)
        place = np.indices((height, width), np.float32) / max(height, width)
        planes = colour_and_texture(to_lab(pixels) / np.float32(100))
        points = np.concatenate([planes, place]).reshape(8, -1).T
        components = _fit(points).predict(points).reshape(height, width)
        blobs = label(_majority(components) + 1, connectivity=1)
        return absorb_small(blobs, _LEAST_SHARE * blobs.size)


def colour_and_texture(lab: Floats) -> Floats:
    """Planes of smoothed Lab, contrast, and contrast times anisotropy and polarity.

    Each pixel is measured at the scale where its polarity settles, which spans the local texture.
    """
    slope = np.stack([ndimage.correlate1d(lab[0], [-0.5, 0, 0.5], axis) for axis in (0, 1)])
    polarity, contrast, chosen = _at_scale(lab, slope, _SIGMAS[0])
    settled = contrast < _UNIFORM_CONTRAST
    for sigma in _SIGMAS[1:]:
        finer = polarity
        polarity, _, planes = _at_scale(lab, slope, sigma)
        chosen = np.where(settled, chosen, planes)
        settled |= np.abs(polarity - finer) < _POLARITY_SETTLED
    return chosen


def _at_scale(lab: Floats, slope: Floats, sigma: float) -> tuple[Floats, Floats, Floats]:
    """Polarity, contrast and all six planes, from the second-moment matrix in a Gaussian window."""

    def blur(planes: Floats) -> Floats:
        return ndimage.gaussian_filter(planes, sigma, truncate=2.5, axes=(-2, -1))

    dy, dx = slope
    xx, xy, yy = blur(np.stack([dx * dx, dx * dy, dy * dy]))
    trace, split = xx + yy, np.hypot(xx - yy, 2 * xy)  # the eigenvalues' sum and difference
    angle = np.arctan2(2 * xy, xx - yy) / 2
    normal = np.stack([np.sin(angle), np.cos(angle)])
    net, gross = (blur(slope) * normal).sum(axis=0), blur(np.abs((slope * normal).sum(axis=0)))
    polarity = (np.abs(net) / (gross + 1e-9)).clip(max=1)
    anisotropy = 2 * split / (trace + split + 1e-12)
    contrast = 2 * np.sqrt(trace)
    texture = np.stack([contrast, contrast * anisotropy, contrast * polarity])
    return polarity, contrast, np.concatenate([blur(lab), texture])


def _fit(points: Floats) -> GaussianMixture:
    """The mixture of least description length."""
    chosen = np.random.default_rng(0).choice(len(points), min(_SAMPLE, len(points)), replace=False)
    sample: Doubles = points[chosen].astype(np.float64)
    mixtures = (GaussianMixture(count, **_FITTING).fit(sample) for count in _COMPONENTS)
    return min(mixtures, key=lambda mixture: mixture.bic(sample))


def _majority(components: Labels) -> Labels:
    """The commonest value in each 3x3 window."""
    members = components == np.arange(components.max() + 1)[:, None, None]
    return ndimage.uniform_filter(members.astype(np.float32), (1, 3, 3)).argmax(axis=0)
