"""JSEG (Deng and Manjunath): regions grow from where quantised colours are evenly mixed."""

import numpy as np
from scipy import ndimage
from scipy.cluster.hierarchy import fclusterdata
from scipy.cluster.vq import kmeans, vq
from skimage.color.colorconv import rgb2luv
from skimage.segmentation import watershed

from engine.arrays import Doubles, Labels, Pixels
from engine.methods.baselines.segmenter import Segmenter, absorb_small
from engine.segment.graph import find_contours

_MOST_COLOURS = 16
_COLOUR_GAP = 10  # in L*u*v*: classes nearer than this are one
_SCALES = ((17, 128), (9, 32))  # a window's side, and the least area of a seed
_THRESHOLDS = (-0.6, -0.4, -0.2, 0, 0.2, 0.4)  # in standard deviations from a region's mean J
_HISTOGRAM_GAP = 0.4


class Jseg(Segmenter, frozen=True):
    """The watershed paper's "EMD JSEG"."""

    def segment(self, pixels: Pixels) -> Labels:
        classes = colour_classes(pixels)
        labels = np.zeros(classes.shape, np.int32)
        for window, least_seed in _SCALES:
            labels = _split(labels, j_image(classes, window), least_seed)
        return merge_alike(absorb_small(labels), classes)


def colour_classes(pixels: Pixels) -> Labels:
    """Quantise to a few colours. They are learnt from smooth areas, where the eye is keenest."""
    luv = rgb2luv(pixels)
    roughness = ndimage.morphological_gradient(luv[..., 0], size=3)
    smooth = luv[roughness <= np.quantile(roughness, 0.75)]
    sample = smooth[:: max(1, len(smooth) // 2000)]
    centres, _ = kmeans(sample, min(_MOST_COLOURS, len(sample)), iter=1, thresh=0.02, seed=0)
    nearest = vq(luv.reshape(-1, 3), centres)[0].reshape(pixels.shape[:2])
    if len(centres) == 1:
        return nearest
    return fclusterdata(centres, _COLOUR_GAP, "distance", method="average")[nearest] - 1


def j_image(classes: Labels, window: int) -> Doubles:
    """J in a square round each pixel: the scatter of positions between classes over that within."""

    def mean(planes: Doubles) -> Doubles:
        return ndimage.uniform_filter(planes, window, mode="constant", axes=(-2, -1))

    def explained(members: Doubles) -> Doubles:
        """The part of the positions' mean square that the members' centroid accounts for."""
        share, moments = mean(members), mean(members * positions)
        return (moments**2).sum(axis=0) / share.clip(min=0.5 / window**2)

    positions = np.indices(classes.shape, np.float64)
    by_class = sum(explained((classes == value).astype(float)) for value in np.unique(classes))
    between = by_class - explained(np.ones(classes.shape))
    within = mean((positions**2).sum(axis=0)) - by_class
    return (between / within.clip(min=1e-3)).round(6)


def _split(labels: Labels, j: Doubles, least_seed: int) -> Labels:
    """Divide every region among the valleys of J inside it, which grow lowest pixel first."""
    labels = labels.copy()
    for region, box in enumerate(ndimage.find_objects(labels + 1)):
        inside = labels[box] == region
        mean, deviation = j[box][inside].mean(), j[box][inside].std()
        valleys = (inside & (j[box] <= mean + step * deviation) for step in _THRESHOLDS)
        seeds = max((_large_parts(valley, least_seed) for valley in valleys), key=np.max)
        if seeds.max() > 1:
            grown = watershed(j[box], seeds, mask=inside)
            labels[box][grown > 1] = labels.max() + grown[grown > 1] - 1
    return labels


def _large_parts(mask: np.ndarray, least_area: int) -> Labels:
    """Number from 1 the connected parts of a mask that are large enough."""
    parts, _ = ndimage.label(mask)
    large = np.bincount(parts.ravel()) >= least_area
    large[0] = False
    return (large.cumsum() * large)[parts]


def merge_alike(labels: Labels, classes: Labels) -> Labels:
    """Merge the neighbours with the nearest class histograms, until all are far apart."""
    count = int(labels.max()) + 1
    histograms = np.zeros((count, classes.max() + 1))
    np.add.at(histograms, (labels, classes), 1)
    contours = find_contours(labels, count, np.zeros(labels.shape, np.float32))
    owner = np.arange(count, dtype=np.int32)
    for _ in range(count - 1):
        first, second = owner[contours.first], owner[contours.second]
        shares = histograms / histograms.sum(axis=1, keepdims=True)
        gaps = np.linalg.norm(shares[first] - shares[second], axis=1)
        gaps[first == second] = np.inf
        nearest = gaps.argmin()
        if gaps[nearest] > _HISTOGRAM_GAP:
            break
        histograms[first[nearest]] += histograms[second[nearest]]
        owner[owner == second[nearest]] = first[nearest]
    return owner[labels]
