"""What the stages of one search share."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.search.deadline import Deadline
from engine.search.matches import Matches
from engine.search.query import Query, RegionQuery
from engine.search.request import Options
from engine.search.retriever import Retriever
from store.view import View


@dataclass(frozen=True, eq=False)
class Search:
    """A request, understood. It reads one state of the index from start to end."""

    view: View
    options: Options
    retriever: Retriever
    liked: Sequence[RegionQuery]
    unliked: Sequence[RegionQuery]
    matches: Matches | None = None  # if any are wanted

    @property
    def query(self) -> Query:
        return self.retriever.query

    @property
    def deadline(self) -> Deadline:
        return self.retriever.deadline

    @property
    def rejected(self) -> list[int]:
        """The indexed images that were unliked, and so are no results."""
        return [example.id for example in self.unliked if example.id]
