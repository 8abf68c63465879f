"""Copies and near-identical shots, and setting the spare ones aside."""

import bisect
import hashlib
import os
from typing import Annotated, Any

from flask import Blueprint, Response
from msgspec import Meta, Struct
from werkzeug.exceptions import Conflict

from engine.duplicates.results import Choices, Findings, Group, Held, Moves, Role
from engine.errors import UnknownImageError, UnreadableImageError
from engine.filters import Filters, says
from engine.images import Image
from engine.progress import Progress
from web.access import Right, refusal
from web.api.images import Upload
from web.api.operation import operation
from web.jobs import Job
from web.library import collection, library
from web.limits import MAX_PAGE
from web.replies import json_reply

blueprint = Blueprint("duplicates", __name__)

_CHANGED = "the copies have changed since they were listed: look at them again"
_Ids = Annotated[tuple[int, ...], Meta(min_length=1, max_length=100_000)]


class GroupPage(Struct):
    start: Annotated[
        Annotated[str, Meta(pattern=r"^[0-9]{1,10}-[0-9]{1,10}$")] | None,
        says("The last page's `next`. No group is then skipped, though the list shrinks."),
    ] = None
    offset: Annotated[int, Meta(ge=0, le=2**31, description="How many groups to skip.")] = 0
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE, description="How many to list.")] = 100


class GroupDetails(Struct):
    """For each picture of a group, what removing it would lose."""

    roles: list[Role]
    spare: list[bool]
    missing: list[bool]
    notes: list[str]
    space: int  # the bytes that its spares take


class Duplicates(Struct):
    """A page of groups, the largest first, with the best picture first in each."""

    groups: list[list[Image]]
    details: list[GroupDetails]
    next: str | None
    total: int
    spares: int
    space: int
    plan: str  # names the spares and their keepers
    elsewhere: int  # pictures in the folder whose copies all lie outside it
    current: bool  # false while they are being found again, since the index has changed
    building: bool  # whether more pictures are on their way


class Pending(Struct):
    """The groups are still being found: ask again."""

    stage: str
    done: int
    total: int


class KnownCopies(Struct):
    """The indexed copies of a picture, best first."""

    copies: list[Image]
    identical: bool
    missing: bool  # whether all their files are gone or offline


class Removal(Struct):
    keeper: Annotated[int, says("The picture that stays.")]
    ids: Annotated[_Ids, says("The pictures to set aside.")]
    versions: Annotated[
        tuple[str, ...], says("Of the keeper and of each id, as listed. If one differs, 409.")
    ] = ()


class Plan(Struct):
    plan: Annotated[str, says("From the list that was shown, so that nothing else is removed.")]


class Restoral(Struct):
    paths: Annotated[list[str] | None, says("From `moved`. Default: all that was removed.")] = None


class Distinction(Struct):
    id: Annotated[int, says("The picture that is not a copy.")]
    others: Annotated[_Ids, says("The pictures that it is not a copy of.")]
    distinct: Annotated[bool, says("False takes the mark back.")] = True


class Marked(Struct):
    """The mark is stored."""


@blueprint.get("/duplicates")
@operation(GroupPage, Choices, Filters, gives=Duplicates, also={202: Pending})
def duplicates(
    start: str | None = None, offset: int = 0, limit: int = 100, **request: Any
) -> Duplicates | Response:
    """Groups of copies, or of near-identical shots."""
    for afresh in (False, True):
        job, current = _job(request, afresh)
        if not job.outcome.done():
            return json_reply(Pending(*job.progress), 202)
        findings = job.outcome.result()
        first = offset + (_place_after(start, findings.groups) if start else 0)
        page = findings.groups[first : first + limit]
        true = [group for group in page if _is_true(group)]
        missing = (it.image for group in page for it in group.members if it.missing)
        back = any(os.path.exists(image.path) for image in missing)
        if (len(true) == len(page) and not back) or not current:
            break
    size, id = page[-1].place if page else (0, 0)
    return Duplicates(
        groups=[group.images for group in true],
        details=[*map(_details, true)],
        next=f"{-size}-{id}" if first + limit < len(findings.groups) else None,
        total=len(findings.groups),
        spares=len(findings.spares),
        space=findings.space,
        plan=_plan(findings),
        elsewhere=findings.elsewhere,
        current=current and len(true) == len(page),
        building=collection().status().building is not None,
    )


@blueprint.post("/known")
@operation(Upload, Filters, gives=KnownCopies)
def known(image: bytes, **filters: Any) -> KnownCopies:
    """Whether the index already has a picture, or a copy of it."""
    [found] = collection().known([image], **filters)
    if found.error:
        raise UnreadableImageError(found.error)
    return KnownCopies(found.copies, found.identical, found.missing)


@blueprint.post("/duplicates/remove")
@operation(Removal, gives=Moves, needs=Right.UPKEEP)
def remove(keeper: int, ids: tuple[int, ...], versions: tuple[str, ...] = ()) -> Moves:
    """Move some of a group's files into the hidden folder of their root."""
    kept, *others = images = [collection().image(id) for id in (keeper, *ids)]
    if versions and [*versions] != [image.version for image in images]:
        raise Conflict(_CHANGED)
    return library().writes.spares.remove([*{it.id: (it, kept) for it in others}.values()])


@blueprint.post("/duplicates/remove-all")
@operation(Plan, Choices, Filters, gives=Moves, also={202: Pending}, needs=Right.UPKEEP)
def remove_all(plan: str, **request: Any) -> Moves | Response:
    """Move every spare file of a list into the hidden folder of its root."""
    job, current = _job(request)
    if not job.outcome.done():
        return json_reply(Pending(*job.progress), 202)
    if not current or _plan(findings := job.outcome.result()) != plan:
        raise Conflict(_CHANGED)
    return library().writes.spares.remove(findings.spares)


@blueprint.post("/duplicates/restore")
@operation(Restoral, gives=Moves, needs=Right.UPKEEP)
def restore(paths: list[str] | None = None) -> Moves:
    """Bring removed files back. Nothing is overwritten."""
    return library().writes.spares.restore(paths)


@blueprint.get("/duplicates/removed")
@operation(gives=Held, needs=Right.UPKEEP)
def removed() -> Held:
    """What has been removed, and the folders to delete to get its space."""
    return library().writes.spares.held()


@blueprint.post("/duplicates/distinct")
@operation(Distinction, gives=Marked, needs=Right.UPKEEP)
def distinct(id: int, others: tuple[int, ...], distinct: bool = True) -> Marked:
    """Remember that a picture is not a copy of some others."""
    library().writes.spares.mark_distinct(id, others, distinct)
    return Marked()


def _job(request: dict[str, Any], afresh: bool = False) -> tuple[Job[Findings], bool]:
    """The search for these groups, and whether the index is still as that found it."""
    index = collection()
    # A visitor who may not write leaves the verdicts in memory.
    spares = None if refusal(Right.UPKEEP) else library().writes.spares

    def find(progress: Progress) -> Findings:
        findings = index.duplicate_groups(progress, **request)
        if spares:
            spares.save()
        return findings

    job = library().duplicates.latest(
        repr(sorted(request.items())), lambda: index.revision, find, afresh
    )
    return job, job.revision == index.revision


def _place_after(start: str, groups: list[Group]) -> int:
    size, id = map(int, start.split("-"))
    return bisect.bisect_right(groups, (-size, id), key=lambda group: group.place)


def _is_true(group: Group) -> bool:
    """Whether its pictures are still as they were found, in the index and on the disk."""
    try:
        return all(
            collection().image(member.image.id) == member.image
            and (member.missing or os.path.exists(member.image.path))
            for member in group.members
        )
    except UnknownImageError:
        return False


def _details(group: Group) -> GroupDetails:
    members = group.members
    return GroupDetails(
        roles=[member.role for member in members],
        spare=[member.spare for member in members],
        missing=[member.missing for member in members],
        notes=[member.note for member in members],
        space=sum(image.size for image in group.spares),
    )


def _plan(findings: Findings) -> str:
    pairs = [(image.id, image.version) for pair in findings.spares for image in pair]
    return hashlib.blake2b(repr(pairs).encode(), digest_size=8).hexdigest()
