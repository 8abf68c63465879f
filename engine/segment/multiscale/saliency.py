"""Section 3.1.2, contour valuation: lifetime, DCS and saliency (equations 8 and 9)."""

from collections.abc import Iterable

import numpy as np

from engine.arrays import Doubles, Ints
from engine.segment.graph import Contours
from engine.segment.multiscale.dynamics import contour_dynamics
from engine.segment.multiscale.linking import Scale


def value_contours(contours: Contours, scales: Iterable[Scale]) -> tuple[Ints, Doubles]:
    """The localisation scale's contours: their lifetimes, in scales, and their DCS (equation 8).

    A contour lives for as long as its two sides link to basins with a ridge between them.
    """
    lifetime, dcs = np.zeros(len(contours.first), np.int32), np.zeros(len(contours.first))
    alive = np.arange(len(contours.first))
    for age, (relief, basins, ancestors) in enumerate(scales):
        first, second = ancestors[contours.first[alive]], ancestors[contours.second[alive]]
        dynamics = contour_dynamics(relief, basins, first, second)
        dcs[alive] += dynamics
        alive = alive[dynamics > 0]
        lifetime[alive] = age
    return lifetime, dcs


def saliency_measure(lifetime: Ints, dcs: Doubles) -> Doubles:
    """Equation 9: lifetime ranks the contours, and DCS ranks those of one lifetime."""
    greatest = np.zeros(lifetime.max(initial=0) + 1)
    np.maximum.at(greatest, lifetime, dcs)
    return lifetime + dcs / (greatest[lifetime] + 1)
