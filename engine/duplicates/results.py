"""What the search for duplicates is asked, and what it and the clean-up return."""

from typing import Annotated, Literal, TypeAlias

import msgspec

from engine.filters import says
from engine.images import Image

Role: TypeAlias = Literal["best", "identical", "resaved", "edited", "similar"]


class Choices(msgspec.Struct, frozen=True, kw_only=True):
    """What to group, and which file of a group to keep."""

    similar: Annotated[bool, says("Group bursts and near-identical shots, the sharpest first.")] = (
        False
    )
    prefer: Annotated[str | None, says("Of equally good files, keep the one in this folder.")] = (
        None
    )
    keep: Annotated[tuple[int, ...], says("Ids to keep as the best of their groups.")] = ()
    elsewhere: Annotated[bool, says("With under: also list the copies in other folders.")] = False


class Member(msgspec.Struct):
    """A file of a group. Its role says how it stands to the group's best."""

    image: Image
    role: Role
    spare: bool = False  # whether removing it loses nothing
    missing: bool = False  # gone, offline, or changed since it was indexed
    note: str = ""  # why it is no spare, where the role does not say


class Group(msgspec.Struct):
    """Copies of one picture, or shots of one scene, with the best first."""

    members: list[Member]

    @property
    def images(self) -> list[Image]:
        return [member.image for member in self.members]

    @property
    def spares(self) -> list[Image]:
        return [member.image for member in self.members if member.spare]

    @property
    def place(self) -> tuple[int, int]:
        """Sorts the largest group first. No group moves forward by losing a file."""
        return -len(self.members), min(member.image.id for member in self.members)


class Findings(msgspec.Struct):
    """Every group that passes the filters, in the order of their places."""

    groups: list[Group]
    elsewhere: int = 0  # pictures under the chosen folders whose copies all lie outside them

    @property
    def spares(self) -> list[tuple[Image, Image]]:
        """Each spare file, and the file that is kept in its stead."""
        return [(spare, group.members[0].image) for group in self.groups for spare in group.spares]

    @property
    def space(self) -> int:
        """The bytes that the spares take."""
        return sum(spare.size for spare, _ in self.spares)


class Known(msgspec.Struct):
    """What an index has of a picture."""

    copies: list[Image] = []  # best first; none if the picture is new
    identical: bool = False  # whether those have its very bytes
    missing: bool = False  # whether all their files are gone or offline
    error: str | None = None  # why it could not be read


class Skipped(msgspec.Struct):
    """A file that was left where it is."""

    path: str
    reason: str


class Moves(msgspec.Struct):
    """What was set aside, or brought back."""

    moved: list[str] = []  # the pictures' own paths
    space: int = 0  # bytes
    skipped: list[Skipped] = []


class Held(msgspec.Struct):
    """What has been set aside. Emptying the folders frees the space."""

    files: int
    space: int  # bytes
    folders: list[str]
