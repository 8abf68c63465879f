"""placeholder"""

import numpy as np

NEIGHBOURHOOD = 1000


def scores(batch, metric, liked, unliked, expand):
    from engine.search.ranking import distances

    return 1 / (1 + np.min([distances(q, metric, batch) for q in liked], axis=0))
