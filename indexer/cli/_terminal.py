"""How commands show their progress, and what a build did."""

import sys
from collections.abc import Mapping
from typing import Any

import click

from indexer.cli._common import echo_json, printable
from indexer.report import Listener, Report

_FAILURES_SHOWN = 50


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
            self._bar = tqdm(
                desc=stage,
                initial=done,
                total=total,
                unit=" " + self._units.get(stage.partition(":")[0], "files"),
                leave=False,
                smoothing=0.05,
                # A log gets a line now and then, and none from a short run.
                delay=0.3 if live else 5,
                mininterval=0.1 if live else 5,
                maxinterval=30,
            )
        self._bar.total = total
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
            click.echo(printable(f"Failed: {failure.path}: {failure.reason}"))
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


def kinds(skipped: dict[str, int]) -> str:
    """The commonest extensions, with their counts."""
    counts = [f"{count:,} {extension}" for extension, count in skipped.items()]
    more = f" and {len(counts) - 12} more kinds" if len(counts) > 12 else ""
    return printable(", ".join(counts[:12]) + more)
