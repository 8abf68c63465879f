"""Section 3.1.2, deep image structure: following regions and contours up through the scales."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.segment.basins import Basins, watershed
from engine.segment.multiscale.gradient import gradient_magnitude

# Gentler slopes count as none. Rounding errors on a plateau would make basins that never die.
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
