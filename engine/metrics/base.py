"""What every metric provides."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from engine.arrays import Doubles
from engine.signature import Batch, Signature

# In a search by part, a result's region may take this many times its own weight.
PART_CAPACITY = 8.0


@dataclass(frozen=True)
class Metric(ABC):
    """Compares signatures. The directed form charges only for finding the query in the target."""

    moves_weight: ClassVar[bool] = False  # or else only asks how near the nearest region is
    # For each candidate, so many are chosen by compact codes and then by full signatures.
    shortlist_depth: ClassVar[int] = 1

    directed: bool = False
    capacity: float = PART_CAPACITY  # for directed transport

    @abstractmethod
    def distances(
        self, query: Signature, targets: Batch, k: int | None = None, cutoff: float = math.inf
    ) -> Doubles:
        """The exact distance to each target.

        A target that is provably beyond `cutoff`, or behind `k` others, may get infinity instead.
        """

    def estimates(self, query: Signature, targets: Batch) -> Doubles:
        """Quick figures that order the targets much as their distances would."""
        return self.distances(query, targets)

    @abstractmethod
    def flow(self, query: Signature, target: Signature) -> Doubles:
        """How much each pair of regions counts: the distance is the sum of flow times cost."""
