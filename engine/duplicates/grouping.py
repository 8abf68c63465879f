"""From candidates to groups, with a bounded number of close looks for each picture."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence

from engine.duplicates.candidates import Candidate, Gallery
from engine.duplicates.comparison import Link, compare
from engine.duplicates.specimen import Specimen
from engine.progress import Progress, tracked

_ATTEMPTS = 5
_ALL_BUT_EQUAL = 0.95  # cosine


def leaders(specimens: Sequence[Specimen], progress: Progress | None) -> list[int]:
    """For each picture, the earlier one that it is a copy of, or else its own number.

    Groups do not chain: a picture joins a leader only by matching it, or a whole copy of it.
    """
    gallery = Gallery(len(specimens))
    twin_of = _twins(specimens, gallery, progress)
    distinct = [number for number, twin in enumerate(twin_of) if twin == number]

    leader_of: dict[int, int] = {}
    open_to_copies: set[int] = set()
    offers: dict[int, list[tuple[int, Candidate]]] = collections.defaultdict(list)
    for number in tracked(distinct, "Comparing edits", progress):
        found = gallery.within(specimens[number])
        earlier = [(other, candidate) for other, candidate in found if other in open_to_copies]
        other, link = next(confirmed(earlier + offers.pop(number, [])), (number, Link.SAME))
        leader_of[number] = leader_of.get(other, number)
        if link >= Link.WHOLE and leader_of[number] == other:
            open_to_copies.add(number)
            for later, candidate in found:
                if later > number:
                    offers[later].append((number, candidate))
    return [leader_of[twin] for twin in twin_of]


def confirmed(candidates: Iterable[tuple[int, Candidate]]) -> Iterator[tuple[int, Link]]:
    """Those of the likeliest few candidates that are copies."""
    likeliest = sorted(candidates, key=lambda entry: -entry[1].cosine)
    for number, candidate in itertools.islice(likeliest, _ATTEMPTS):
        if link := compare(candidate):
            yield number, link


def _twins(specimens: Sequence[Specimen], gallery: Gallery, progress: Progress | None) -> list[int]:
    """Match pictures corner on corner, and add the first of each kind to the gallery.

    Thousands of twins would otherwise crowd each other out of every list of neighbours.
    """
    twin_of = []
    for number, specimen in enumerate(tracked(specimens, "Comparing", progress)):
        close = [entry for entry in gallery.like(specimen) if entry[1].cosine >= _ALL_BUT_EQUAL]
        twins = (other for other, link in confirmed(close) if link is Link.SAME)
        twin_of.append(next(twins, number))
        if twin_of[-1] == number:
            gallery.add(number, specimen)
    return twin_of
