"""From seed nodes to regions: their Yuv colours (equations 2-4), and K-means (section 2)."""

import numpy as np
from scipy.cluster.vq import kmeans, vq

from engine.arrays import Bytes, Doubles, Ints, Labels, Pixels
from engine.runtime.jit import kernel

_SETTLED = 0.03  # K-means stops when a round gains less than this, in Yuv units for each seed


def to_yuv(rgb: Doubles) -> Doubles:
    """Equations 2-4 on rows (n, 3): Y = .3 R + .6 G + .1 B, u = .5 (B - Y), v = .624 (R - Y)."""
    red, green, blue = rgb.T
    y = 0.3 * red + 0.6 * green + 0.1 * blue
    return np.column_stack([y, 0.5 * (blue - y), 0.624 * (red - y)])


def to_rgb(yuv: Doubles) -> Doubles:
    """The inverse of `to_yuv`."""
    return yuv @ np.linalg.inv(to_yuv(np.eye(3)))


def luminance(pixels: Pixels) -> Bytes:
    """Equation 2, rounded to the grey levels that a sieve works on."""
    red, green, blue = (pixels[..., band].astype(np.uint16) for band in range(3))
    return ((3 * red + 6 * green + blue + 5) // 10).astype(np.uint8, order="C")


def cluster_seeds(colours: Doubles, areas: Doubles, clusters: int) -> Ints:
    """Each seed's cluster, numbered with no gaps. Few distinct colours make fewer clusters."""
    start = colours[_luminance_quantiles(colours[:, 0], areas, min(clusters, len(areas)))]
    centres, _ = kmeans(colours, np.unique(start, axis=0), thresh=_SETTLED, check_finite=False)
    members, _ = vq(colours, centres, check_finite=False)
    return np.unique(members, return_inverse=True)[1].astype(np.int32)


def _luminance_quantiles(luminances: Doubles, areas: Doubles, count: int) -> Ints:
    """Distinct seeds at equal steps of area from dark to light.

    The sum Hausdorff counts every cluster alike, so they must start where most of the seeds are.
    A start that seeks out rare colours retrieves worse.
    """
    order, steps = luminances.argsort(kind="stable"), np.arange(count)
    ranks = np.searchsorted(areas[order].cumsum(), (steps + 0.5) / count * areas.sum())
    distinct = np.maximum.accumulate(ranks - steps).clip(max=len(areas) - count) + steps
    return order[distinct].astype(np.int32)


@kernel
def spread(labels: Labels, grey: Bytes) -> None:
    """Give each pixel labelled -1 the label of a near one, by a path that avoids edges."""
    height, width = labels.shape
    cost = np.empty((height, width), np.int32)
    for y in range(height):
        for x in range(width):
            cost[y, x] = 2**30 if labels[y, x] < 0 else 0
    for y in range(height):
        _spread_along(labels[y], cost[y], grey[y])
        if y + 1 < height:
            _spread_across(labels, cost, grey, y, y + 1)
    for y in range(height - 1, 0, -1):
        _spread_across(labels, cost, grey, y, y - 1)


@kernel
def _spread_along(labels: Ints, cost: Ints, grey: Bytes) -> None:
    for start, stop, step in ((0, len(labels), 1), (len(labels) - 1, -1, -1)):
        label, reach, level = labels[start], cost[start], np.int64(grey[start])
        for x in range(start, stop, step):
            reach += 1 + abs(grey[x] - level)
            label = label if reach < cost[x] else labels[x]
            reach, level = min(reach, cost[x]), np.int64(grey[x])
            labels[x], cost[x] = label, reach


@kernel
def _spread_across(labels: Labels, cost: Ints, grey: Bytes, source: int, y: int) -> None:
    for x in range(labels.shape[1]):
        reach = cost[source, x] + 1 + abs(np.int32(grey[y, x]) - np.int32(grey[source, x]))
        labels[y, x] = labels[source, x] if reach < cost[y, x] else labels[y, x]
        cost[y, x] = min(reach, cost[y, x])
