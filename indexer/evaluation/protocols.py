"""Which images are queries, and which results are right."""

from __future__ import annotations

import collections
import functools
import random
from dataclasses import dataclass
from pathlib import PurePath

from engine.errors import LookalikeError


@dataclass(frozen=True)
class Protocol:
    """A way to choose queries from each class."""

    summary: str
    per_class: int | None = None
    name_ending: str = ""
    query_counts: bool = True  # as its own first hit, which is how both papers score


PROTOCOLS = {
    "all": Protocol("every image is a query, and counts as a hit"),
    "ten": Protocol("ten queries a class, each counting as a hit", per_class=10),
    "one": Protocol("one query a class, counting as a hit", per_class=1),
    "holidays": Protocol(
        "names ending in 00 are queries, left out of their results",
        name_ending="00",
        query_counts=False,
    ),
}


@dataclass(frozen=True)
class Truth:
    """Each image's path within the folder, by id. Its first component is the image's class."""

    paths: dict[int, PurePath]

    @functools.cached_property
    def classes(self) -> dict[str, list[int]]:
        """Each class's ids, in the order of their paths. Images in no class are only decoys."""
        classes = collections.defaultdict(list)
        for id, path in sorted(self.paths.items(), key=lambda item: item[1]):
            if len(path.parts) > 1:
                classes[path.parts[0]].append(id)
        return dict(classes)

    def queries(self, protocol: Protocol, seed: int) -> dict[str, list[int]]:
        """The queries of each class that has any. They depend on names and seed, not on ids."""
        if all(len(members) == len(self.paths) for members in self.classes.values()):
            raise LookalikeError(
                "found fewer than two classes: put the pictures of each class in a sub-folder"
            )
        queries = {}
        for name, members in self.classes.items():
            chosen = [id for id in members if self.paths[id].stem.endswith(protocol.name_ending)]
            if protocol.per_class and len(chosen) > protocol.per_class:
                # Each class draws apart, or numbered files would give the same places in all.
                chosen = random.Random(ascii((seed, name))).sample(chosen, protocol.per_class)
            if chosen and (protocol.query_counts or len(members) > 1):
                queries[name] = chosen
        if not queries:
            raise LookalikeError(
                f"no class of two or more pictures has a name ending in {protocol.name_ending}: "
                "rename the queries, or choose another protocol"
            )
        return queries
