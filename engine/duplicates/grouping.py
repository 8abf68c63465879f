"""From pairs to groups of contents, with a bounded number of comparisons for each."""

import collections
import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np

from engine.duplicates import fingerprints
from engine.duplicates.candidates import MOST_CANDIDATES, Gallery, voted
from engine.duplicates.comparison import Verdict
from engine.duplicates.files import RankedFile
from engine.duplicates.ledger import Digest, Ledger, Pair, fingerprint_of, in_threads
from engine.keypoints import Keypoints
from engine.keypoints.index import index_of
from engine.progress import Progress, tracked
from store.snapshots import DamagedSnapshotError
from store.view import View

Links = dict[Digest, list[Digest]]

# The likeliest candidates come first. If so many are only other shots, the rest will be too.
_PATIENCE, _PATIENCE_IN_A_CROWD = 4, 1


def link(
    ledger: Ledger,
    among: Collection[Digest],
    distinct: set[frozenset[Digest]],
    accept: Callable[[Verdict], bool],
    progress: Progress | None,
) -> list[Links]:
    """The connected sets of contents whose verdicts are accepted, each with its links.

    In each round, every content tries its next candidate that is not yet connected to it.
    """
    family: dict[Digest, list[Digest]] = {}
    links: Links = collections.defaultdict(list)
    waiting = {it: iter(list(row.others)) for it, row in ledger.rows.items() if it in among}
    refusals: collections.Counter[Digest] = collections.Counter()

    def head(digest: Digest) -> Digest:
        return family[digest][0] if digest in family else digest

    def next_pair(digest: Digest) -> Pair | None:
        patience = _PATIENCE_IN_A_CROWD if ledger.rows[digest].crowded else _PATIENCE
        for other in waiting[digest] if refusals[digest] < patience else ():
            is_apart = other in among and head(other) != head(digest)
            if is_apart and frozenset((digest, other)) not in distinct:
                return digest, other
        del waiting[digest]
        return None

    while pairs := list(filter(None, map(next_pair, sorted(waiting)))):
        new = {
            frozenset(map(head, pair)): pair
            for pair in pairs[::-1]
            if not ledger.stored_verdict(*pair)
        }
        for _ in in_threads(
            lambda pair: ledger.verdict(*pair), list(new.values()), "Comparing", progress
        ):
            pass
        for digest, other in pairs:
            if head(digest) == head(other):
                continue
            if accept(verdict := ledger.verdict(digest, other)):
                links[digest].append(other)
                links[other].append(digest)
                small, large = sorted((family.get(it, [it]) for it in (digest, other)), key=len)
                large += small
                family |= dict.fromkeys([large[0], *small], large)
            refusals[digest] += verdict.alike and not accept(verdict)
    return [{it: links[it] for it in family[first]} for first in family if head(first) == first]


def split(
    ledger: Ledger,
    links: Links,
    files: Mapping[Digest, RankedFile],
    distinct: set[frozenset[Digest]],
) -> Iterator[list[Digest]]:
    """Part a connected set into groups, each of a best content and then its own copies.

    Being a copy is not transitive: a group reaches only as far as what was made from those copies.
    `files` gives each content's foremost file.
    """

    def rank(digest: Digest, quality: int = 0) -> tuple[object, ...]:
        return files[digest].standing, quality, files[digest].merit

    likeliest = sorted(
        (it for it in links if it in files), key=lambda it: rank(it, files[it].image.size)
    )
    left = dict.fromkeys(reversed(likeliest))

    def has_closer_source(digest: Digest, best: Digest, verdict: Verdict) -> bool:
        """An edit of one shot may pass for a copy of the next shot too."""
        for rival in links[digest]:
            if rival != best and rival in left:
                own = ledger.verdict(rival, digest)
                is_closer = (own.kind, own.closeness) > (verdict.kind, verdict.closeness)
                if is_closer and own.better > 0 and not ledger.verdict(best, rival).is_copy:
                    return True
        return False

    def gather(best: Digest, may_yield: bool) -> list[Digest]:
        group, seen, derived = [best], {best}, []
        for member in group:
            for other in links[member]:
                if other in seen or other not in left:
                    continue
                seen.add(other)
                if distinct and any(frozenset((other, it)) in distinct for it in group):
                    continue
                verdict = ledger.verdict(best, other)
                if has_closer_source(other, best, verdict):
                    continue
                if verdict.is_copy:
                    group.append(other)
                    if may_yield and rank(other, -verdict.better) > rank(best):
                        best = other
                elif ledger.verdict(member, other).better > 0:
                    derived.append(other)
        return group + derived if best == group[0] else gather(best, False)

    while left:
        group = gather(next(iter(left)), True)
        for digest in group:
            del left[digest]
        yield group


def fold(view: View, ids: Sequence[int], progress: Progress | None = None) -> dict[int, int]:
    """Map each of the ids that is a copy of an earlier one to the first of its group.

    What an id is mapped to depends only on those before it.
    """
    digests = {record.id: record.digest for record in filter(None, map(view.record, ids))}
    firsts = {digest: id for id, digest in reversed(digests.items())}
    ledger = Ledger(
        lambda: contextlib.nullcontext(view), firsts, {it: view.verdicts(it) for it in firsts}
    )
    distinct = view.distinct_pairs()
    leaders: dict[Digest, int] = {}
    offers: Links = collections.defaultdict(list)
    for id, digest in tracked(digests.items(), "Folding", progress):
        if digest in leaders:
            continue
        if ledger.has(digest):
            others = list(ledger.rows[digest].others) if digest in ledger.rows else []
        else:
            others = [digests[it] for it in _candidates(view, id, [firsts[it] for it in leaders])]
        earlier = [it for it in dict.fromkeys(others + offers[digest]) if it in leaders]
        copies = (
            other
            for other in earlier[:MOST_CANDIDATES]
            if not {frozenset((digest, it)) for it in (other, digests[leaders[other]])} & distinct
            and ledger.verdict(digest, other, thorough=False).is_copy
        )
        leaders[digest] = leaders.get(next(copies, digest), id)
        for other in others:
            offers[other].append(digest)
    return {id: leaders[digest] for id, digest in digests.items() if leaders[digest] != id}


def _candidates(view: View, id: int, among: list[int]) -> list[int]:
    """For a picture that has no row: seeking in the whole index would take too long."""
    if not among:
        return []
    own, *packed = (fingerprint_of(view, it) or b"" for it in (id, *among))
    [found], _ = Gallery.of(np.array(among), packed).like(fingerprints.unpack([own]))
    for keypoints in view.keypoints([id])[1]:
        with contextlib.suppress(DamagedSnapshotError):  # the search does without it too
            found += voted(index_of(view), Keypoints.unpack(keypoints), np.array(among))
    return found
