"""A score that spreads over similar images (Zhou et al., "Ranking on data manifolds", 2003)."""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import cg

from engine.arrays import Doubles, Floats
from engine.signature import Batch

_LINKS = 12  # from each image to its nearest
_ONE_SIDED = 0.15  # the strength of a link that is not returned: those mostly lead to hubs
_NEAR, _FAR = 0.9, 0.97  # the share of what reaches an image that it passes on


def moments(batch: Batch) -> Floats:
    """Each signature as one vector: the mean of its regions, and their spread."""
    codes = batch.codes.astype(np.float32)
    mean = batch.means(codes)
    squares = batch.means(np.square(codes, out=codes))
    return np.hstack([mean, np.sqrt((squares - mean**2).clip(min=0))])


def spread(vectors: Floats, seeds: Doubles, far: bool) -> Doubles:
    """How much of the seeds reaches each image, in proportion to its links."""
    if len(vectors) < 2:
        return seeds
    links = _links(vectors)
    degrees = links.sum(axis=1)
    system = diags_array(degrees) - (_FAR if far else _NEAR) * links
    return cg(system, np.sqrt(degrees) * seeds, rtol=1e-4)[0]


def _links(vectors: Floats) -> csr_array:
    """Symmetric weights, which fall with rank and so do not depend on any scale."""
    count, links = len(vectors), min(_LINKS, len(vectors) - 1)
    centred = vectors - vectors.mean(axis=0)
    gaps = np.square(centred).sum(axis=1) / 2 - centred @ centred.T  # ordered as distances are
    np.fill_diagonal(gaps, np.inf)
    near = np.argpartition(gaps, links - 1, axis=1)[:, :links]
    near = np.take_along_axis(near, np.take_along_axis(gaps, near, 1).argsort(axis=1), 1)
    weights = np.tile(np.arange(1, links + 1) ** -0.5, count)
    outward = csr_array((weights, near.ravel(), np.arange(count + 1) * links), (count, count))
    return (outward * outward.T).sqrt() + _ONE_SIDED * (outward + outward.T) / 2
