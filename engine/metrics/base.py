"""What every metric provides."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from engine.arrays import Doubles
from engine.signature import Batch, Signature


@dataclass(frozen=True)
class Metric(ABC):
    """Compares signatures. The directed form charges only for finding the query in the target."""

    directed: bool = False

    @abstractmethod
    def distances(
        self, query: Signature, targets: Batch, k: int | None = None, cutoff: float = math.inf
    ) -> Doubles:
        """The exact distance to each target.

        A target that is provably beyond `cutoff`, or behind `k` others, may get infinity instead.
        """

    @abstractmethod
    def flow(self, query: Signature, target: Signature) -> Doubles:
        """How much each pair of regions counts: the distance is the sum of flow times cost."""
