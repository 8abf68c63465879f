"""Groups of indexed files, and what removing each file would lose."""

import os
from dataclasses import dataclass
from typing import get_args

import msgspec

from engine.arrays import Ids
from engine.duplicates.comparison import Kind, Verdict
from engine.duplicates.files import Folders, RankedFile, files_of
from engine.duplicates.grouping import Links, link, split
from engine.duplicates.ledger import Digest, Ledger, blocks, in_threads
from engine.duplicates.results import Choices, Findings, Group, Member, Role
from engine.errors import BadRequestError
from engine.filters import Filters, find_folder, select
from engine.progress import Progress, tracked
from store.catalog import Catalog
from store.view import View

_ROLES = get_args(Role)


def find(
    catalog: Catalog, filters: Filters, choices: Choices, progress: Progress | None = None
) -> Findings:
    """Group the pictures that pass the filters. Only those not compared before are compared."""
    with catalog.read() as view:
        ids, digests = view.digests()
        owners = dict(zip(ids.tolist(), digests, strict=True))
        own = wider = _contents(owners, select(view, filters))
        if filters.under:
            wider = _contents(owners, select(view, msgspec.structs.replace(filters, under=())))
        stored, distinct = view.all_verdicts(), view.distinct_pairs()
        preferred = _preferred_folder(view, choices.prefer)
    ledger = Ledger(catalog.read, dict(zip(digests, owners, strict=True)), stored)
    ledger.seek(own, progress)
    if filters.filtered:
        ledger.seek_among(own, progress)
    grouper = _Grouper(catalog, ledger, distinct, choices, preferred, progress)
    if own is wider:
        return Findings(grouper.groups(own))

    inside = {id for ids in own.values() for id in ids}
    reaching = [it for it in grouper.groups(wider) if inside & {image.id for image in it.images}]
    if choices.elsewhere:
        for member in (member for group in reaching for member in group.members):
            if member.spare and member.image.id not in inside:
                member.spare, member.note = False, "is outside the folder"
        return Findings(reaching)
    groups = grouper.groups(own)
    listed, copied = (
        {image.id for it in some for image in it.images} for some in (groups, reaching)
    )
    return Findings(groups, len(copied & inside - listed))


@dataclass
class _Grouper:
    catalog: Catalog
    ledger: Ledger
    distinct: set[frozenset[Digest]]
    choices: Choices
    preferred: str | None
    progress: Progress | None

    def groups(self, contents: dict[Digest, list[int]]) -> list[Group]:
        accept = _is_near_shot if self.choices.similar else _is_copy
        families = link(self.ledger, contents, self.distinct, accept, self.progress)
        if self.choices.similar:
            files = self._files(contents, families)
            found = [self._shots(family, files) for family in families]
        else:
            linked = {digest for family in families for digest in family}
            families += [
                {it: []} for it, ids in contents.items() if len(ids) > 1 and it not in linked
            ]
            files = self._files(contents, families)
            leads = {digest: some[0] for digest, some in files.items()}
            found = [
                self._copies(digests, files)
                for family in tracked(families, "Grouping", self.progress)
                for digests in split(self.ledger, family, leads, self.distinct)
            ]
        return sorted((Group(it) for it in found if len(it) > 1), key=lambda group: group.place)

    def _files(
        self, contents: dict[Digest, list[int]], families: list[Links]
    ) -> dict[Digest, list[RankedFile]]:
        files, folders, keep = {}, Folders(), set(self.choices.keep)
        for block in blocks([digest for family in families for digest in family]):
            with self.catalog.read() as view:
                for digest in block:
                    records = [
                        it
                        for it in map(view.record, contents[digest])
                        if it and it.digest == digest
                    ]
                    if found := files_of(view, records, folders, keep, self.preferred):
                        files[digest] = found[: 1 if frozenset([digest]) in self.distinct else None]
        return files

    def _copies(self, digests: list[Digest], files: dict[Digest, list[RankedFile]]) -> list[Member]:
        best, *twins = files[digests[0]]
        members = [_member(twin, "identical", best) for twin in twins]
        for digest in digests[1:]:
            verdict = self.ledger.verdict(digests[0], digest)
            note = "" if verdict.confirmed else "could not be compared with the best's file"
            if verdict.kind >= Kind.SAME and verdict.extras[1]:
                note = f"has {verdict.extras[1]} that the best lacks"
            elif verdict.kind is Kind.SAME:
                note = "looks the same as the best, and either may be the original"
            elif verdict.kind is Kind.RESAVED and verdict.better < 0:
                note = "is of better quality than the one that is kept"
            for file in files[digest]:
                resaved = (
                    verdict.kind is Kind.RESAVED and not note and not file.tie.startswith("belongs")
                )
                members.append(_member(file, "resaved" if resaved else "edited", best, note))
        members.sort(key=lambda it: (_ROLES.index(it.role), -it.image.size, it.image.id))
        return [Member(best.image, "best", missing=not best.inode), *members]

    def _shots(self, family: Links, files: dict[Digest, list[RankedFile]]) -> list[Member]:
        kinds = (self.ledger.verdict(one, other).kind for one in family for other in family[one])
        if all(kind >= Kind.SAME for kind in kinds):
            return []
        digests = [digest for digest in family if digest in files]
        measured = in_threads(self.ledger.sharpness, digests, "Measuring sharpness", self.progress)
        shots = sorted(
            zip((files[digest][0] for digest in digests), measured, strict=True),
            key=lambda shot: (shot[0].standing, shot[1], shot[0].merit),
            reverse=True,
        )
        return [
            Member(file.image, "similar" if place else "best", missing=not file.inode)
            for place, (file, _) in enumerate(shots)
        ]


def _member(file: RankedFile, role: Role, best: RankedFile, note: str = "") -> Member:
    if not file.inode:
        return Member(file.image, role, missing=True)
    if role != "edited":
        if not file.inode.frees_space:
            note = "is a link, whose removal would free nothing"
        elif best.image.key is not None:
            note = "is the only copy in your folders"
        elif best.image.fields | file.image.fields != best.image.fields:
            note = "has fields that the best lacks"
    note = file.tie or note
    return Member(file.image, role, spare=role != "edited" and not note, note=note)


def _contents(owners: dict[int, Digest], selected: Ids | None) -> dict[Digest, list[int]]:
    contents: dict[Digest, list[int]] = {}
    for id in owners if selected is None else selected.tolist():
        contents.setdefault(owners[id], []).append(id)
    return contents


def _preferred_folder(view: View, name: str | None) -> str | None:
    try:
        return os.path.join(find_folder(view, name), "") if name else None
    except BadRequestError:
        raise BadRequestError(
            f"prefer {name!r} is none of the indexed folders, nor in one"
        ) from None


def _is_copy(verdict: Verdict) -> bool:
    return verdict.is_copy


def _is_near_shot(verdict: Verdict) -> bool:
    return verdict.alike and verdict.kind >= Kind.SIMILAR
