"""How commands show their progress, and what a build did."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from indexer.cli._common import echo_json, printable
from indexer.report import Listener, Report

if TYPE_CHECKING:
    from engine.status import FailedFile

_FAILURES_SHOWN = 50
# The stages that count no files, by their first word.
_STYLES: dict[str, dict[str, Any]] = {
    "Downloading": {"unit": "B", "unit_scale": True, "delay": 0},
    "Compiling": {"bar_format": "{desc}, this once only: {n} [{elapsed}]"},
    **{word: {"bar_format": "{desc}..."} for word in ("Converting", "Starting", "Publishing")},
}


class Terminal(Listener):
    """Progress and messages on standard error, and each report on standard output.

    A stage counts files, unless `units` has the part of its name before any colon.
    """

    def __init__(self, as_json: bool = False, units: Mapping[str, str] | None = None) -> None:
        self._as_json, self._units = as_json, units or {}
        self._bar: Any = None

    def advance(self, stage: str, done: int, total: int | None) -> None:
        if self._bar is None or self._bar.desc != stage:
            from tqdm import tqdm

            self.close()
            live = sys.stderr.isatty()
            # A log gets a line now and then, and none from a short run.
            options = {
                "unit": " " + self._units.get(stage.partition(":")[0], "files"),
                "delay": 0.3 if live else 5,
            } | _STYLES.get(stage.partition(" ")[0], {})
            self._bar = tqdm(
                desc=stage,
                initial=done,
                total=total or None,
                leave=False,
                smoothing=0.05,
                miniters=0,
                mininterval=0.1 if live else 5,
                maxinterval=30,
                **options | ({"delay": 0} if live and "bar_format" in options else {}),
            )
        self._bar.total = total or None
        self._bar.update(done - self._bar.n)

    def inform(self, message: str) -> None:
        if (bar := self._bar) is not None:
            bar.clear()
        click.echo(printable(message), err=True)

    def warn(self, message: str) -> None:
        self.close()
        click.echo(printable(f"Warning: {message}"), err=True)

    def finish(self, report: Report) -> None:
        self.close()
        if self._as_json:
            echo_json(report)
            return
        for failure in report.failed[:_FAILURES_SHOWN]:
            click.echo(f"Failed: {failure_line(failure)}")
        if unlisted := report.still_failed + len(report.failed[_FAILURES_SHOWN:]):
            click.echo(f"Other failed files: {unlisted:,}; `lookalike status` lists them.")
        if report.skipped:
            click.echo(f"Not read: {kinds(report.skipped)}")
        if report.postponed:
            click.echo(f"Still being written, and left for next time: {report.postponed:,}")
        click.echo(
            f"{report.added:,} added, {report.updated:,} updated, {report.moved:,} moved, "
            f"{report.removed:,} removed, {report.unchanged:,} unchanged, "
            f"{len(report.failed):,} failed"
        )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def failure_line(failure: FailedFile) -> str:
    again = "; it will be tried again" if failure.passing else ""
    return printable(f"{failure.path}: {failure.reason}{again}")


def kinds(skipped: dict[str, int]) -> str:
    """The commonest extensions, with their counts."""
    from engine.imaging import FORMATS

    names = {"(none)": "with no extension"}
    counts = [f"{count:,} {names.get(kind, kind)}" for kind, count in skipped.items()]
    more = f" and {len(counts) - 12} more kinds" if len(counts) > 12 else ""
    raw = any(extension[1:] in FORMATS["raw"].split() for extension in skipped)
    hint = "; for camera RAW, pip install 'lookalike[raw]'" if raw else ""
    return printable(", ".join(counts[:12]) + more + hint)
