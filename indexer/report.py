"""What a build tells its caller, while it runs and when it ends."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:  # it would bring NumPy and LMDB into `--help`
    from engine.status import FailedFile

_log = logging.getLogger("lookalike")


class Report(msgspec.Struct, omit_defaults=True):
    """What became of the files that a build saw."""

    added: int
    updated: int
    moved: int
    removed: int
    unchanged: int
    failed: list[FailedFile]
    still_failed: int = 0  # failed earlier, and not tried again
    postponed: int = 0  # still being written
    skipped: dict[str, int] = {}  # files of kinds that are not read, by extension
    missing: list[str] = []  # folders that were asked for and are not there
    warnings: list[str] = []


class Listener:
    """Hears how a build is going. This one passes messages to the `lookalike` logger."""

    def advance(self, stage: str, done: int, total: int | None) -> None:
        """So much of a stage is done."""

    def inform(self, message: str) -> None:
        _log.info("%s", message)

    def warn(self, message: str) -> None:
        _log.warning("%s", message)

    def finish(self, report: Report) -> None:
        """A build, or one round of watching, has ended."""
