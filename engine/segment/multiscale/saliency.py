"""Section 3.1.2, deep image structure and contour valuation (equations 8 and 9).

Each basin of the localisation scale is followed up through the scales. A contour lives for as
long as its two sides link to basins with a ridge between them.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from engine.arrays import Doubles, Floats, Ints
from engine.segment.basins import Basins, watershed
from engine.segment.gradient import gradient_magnitude
from engine.segment.graph import Contours
from engine.segment.multiscale.dynamics import contour_dynamics

# Gentler slopes count as none, or rounding errors on a plateau would make basins.
LEVEL_GROUND = 0.005


class Scale(NamedTuple):
    """The gradient watersheds at one scale."""

    relief: Floats
    basins: Basins
    ancestors: Ints  # for each basin of the localisation scale, the one here that it links to


def link_scales(stack: Iterable[Floats]) -> Iterator[Scale]:
    """Flood the gradient at each scale, and link its basins to those of the scale before."""
    finer = None
    for bands in stack:
        # The root moves no watershed, but keeps harsh specks from outranking long outlines.
        relief = np.sqrt(gradient_magnitude(bands).clip(min=LEVEL_GROUND))
        basins = watershed(relief)
        children = basins.minima if finer is None else finer.basins.minima[finer.ancestors]
        finer = Scale(relief, basins, parents(children, basins))
        yield finer


def parents(minima: Ints, coarser: Basins) -> Ints:
    """The proximity criterion: a minimum links to that of the coarser basin in which it lies."""
    return coarser.labels.ravel()[minima]


def value_contours(contours: Contours, scales: Iterable[Scale]) -> tuple[Ints, Doubles]:
    """The lifetime and the DCS of each contour a of the localisation scale.

    SSL(a) = the number of coarser scales at which a still lives
    DCS(a) = the sum of its dynamics at every scale at which it lives        (8)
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
    """Equation 9: S(a) = SSL(a) + DCS(a) / (1 + the greatest DCS(b) with SSL(b) = SSL(a)).

    So lifetime ranks the contours, and DCS ranks those of one lifetime.
    """
    greatest = np.zeros(lifetime.max(initial=0) + 1)
    np.maximum.at(greatest, lifetime, dcs)
    return lifetime + dcs / (greatest[lifetime] + 1)


def edge_saliency(contours: Contours, scales: Iterable[Scale], least_edge: float) -> Doubles:
    """The saliency of each contour, if slopes under `least_edge` count as level.

    Diffusion leaves a plain area with a few very low ridges, which would otherwise outlive the
    outlines of real objects. Contours that are that low from the start rank by height, below 0.
    """
    level = least_edge**0.5
    filled = (scale._replace(relief=scale.relief.clip(min=level)) for scale in scales)
    saliency = saliency_measure(*value_contours(contours, filled))
    return saliency + (contours.saddle - level).clip(max=0)
