"""Which queries are asked, and which results are right."""

from __future__ import annotations

import collections
import functools
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from engine.errors import LookalikeError


@dataclass(frozen=True)
class Protocol:
    """A way to choose queries from each class."""

    summary: str
    per_class: int | None = None
    name_ending: str = ""
    query_counts: bool = True  # as its own first hit, which is how both papers score
    by_words: bool = False


PROTOCOLS = {
    "all": Protocol("every image is a query, and counts as a hit"),
    "ten": Protocol("ten queries a class, each counting as a hit", per_class=10),
    "one": Protocol("one query a class, counting as a hit", per_class=1),
    "holidays": Protocol(
        "names ending in 00 are queries, left out of their results",
        name_ending="00",
        query_counts=False,
    ),
    "words": Protocol("each class's name is a query", by_words=True),
}


class Question(NamedTuple):
    """A query, by an indexed image or by words, and the classes whose images answer it."""

    image: int | None
    text: str | None
    classes: Sequence[str]


@dataclass(frozen=True)
class Truth:
    """Each image's path within the folder, by id, and the classes of each path.

    Without `labels`, an image's class is the first component of its path. An image with no class
    can be found, but is never right and never a query.
    """

    paths: Mapping[int, PurePath]
    labels: Mapping[PurePath, Sequence[str]] | None = None

    def classes_of(self, id: int) -> Sequence[str]:
        path = self.paths[id]
        return path.parts[:-1][:1] if self.labels is None else self.labels.get(path, ())

    @functools.cached_property
    def members(self) -> dict[str, list[int]]:
        """Each class's ids, in the order of their paths."""
        members = collections.defaultdict(list)
        for id in sorted(self.paths, key=self.paths.__getitem__):
            for name in self.classes_of(id):
                members[name].append(id)
        return dict(sorted(members.items()))

    def questions(self, protocol: Protocol, seed: int) -> dict[str, Question]:
        """The queries, by their path or class. They depend on names and seed, but not on ids."""
        if all(len(ids) == len(self.paths) for ids in self.members.values()):
            raise LookalikeError(
                "found fewer than two classes: put the pictures of each class in a sub-folder, "
                "or name their classes in a --labels file"
            )
        if protocol.by_words:
            return {name: Question(None, name.replace("_", " "), [name]) for name in self.members}
        questions = {
            str(self.paths[id]): Question(id, None, self.classes_of(id))
            for name in self.members
            for id in self._drawn(name, protocol, seed)
        }
        if not questions:
            raise LookalikeError(
                f"no class of two or more pictures has a name ending in {protocol.name_ending}: "
                "rename the queries, or choose another protocol"
            )
        return questions

    def _drawn(self, name: str, protocol: Protocol, seed: int) -> list[int]:
        members = self.members[name]
        chosen = [id for id in members if self.paths[id].stem.endswith(protocol.name_ending)]
        if protocol.per_class and len(chosen) > protocol.per_class:
            # Each class draws apart, or numbered files would give the same places in all.
            return random.Random(ascii((seed, name))).sample(chosen, protocol.per_class)
        return chosen if protocol.query_counts or len(members) > 1 else []
