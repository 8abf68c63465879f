"""A build: scan, recognise known content, describe the rest, publish."""

import os
from collections.abc import Iterable, Sequence

from engine.errors import BadRequestError, LookalikeError
from indexer.building import publishing
from indexer.building.committing import Committer
from indexer.building.methods import choose_methods, parse_method
from indexer.building.pipeline import Pipeline
from indexer.files.arguments import listed, missing_message, resolve
from indexer.files.diff import Diff
from indexer.files.moves import MoveDetection
from indexer.files.roots import choose_scopes
from indexer.files.scan import Scope
from indexer.report import Listener, Report
from indexer.workers import StartError, Workers, choose_workers
from store.catalog import has_index, index_folder
from store.edit import Edit
from store.view import AnyPath
from store.writer import Writer


def build(
    folders: AnyPath | Iterable[AnyPath] = (),
    index: str | os.PathLike[str] | None = None,
    *,
    methods: str | Iterable[str] = (),
    jobs: int | None = None,
    exclude: str | Iterable[str] = (),
    scheduler: str | None = None,
    retry: bool = False,
    listener: Listener | None = None,
) -> Report:
    """Bring an index up to date with some folders or, given none, with all that it knows.

    `methods` are names, or "name:key=value,...", to hold besides those that the index has.
    `exclude` globs are remembered. `scheduler` is the address of a Dask cluster to use instead of
    `jobs` local processes. `retry` tries failed files again although they have not changed.
    """
    listener = listener or Listener()
    request = BuildRequest(folders, index, methods, exclude)
    with choose_workers(jobs, scheduler, listener) as workers, Writer.open(index) as writer:
        return request.run(writer, workers, listener, retry=retry)


class BuildRequest:
    """What a build is asked to do, checked before anything is written."""

    def __init__(
        self,
        folders: AnyPath | Iterable[AnyPath],
        index: str | os.PathLike[str] | None,
        methods: str | Iterable[str],
        exclude: str | Iterable[str],
    ) -> None:
        paths = [resolve(folder) for folder in listed(folders)]
        self.folders = [path for path in paths if os.path.isdir(path)]
        self.missing = [os.fsdecode(path) for path in paths if path not in self.folders]
        self.methods, self.exclude = listed(methods), listed(exclude)
        if files := [name for name in self.missing if os.path.isfile(name)]:
            raise BadRequestError(f"{files[0]!r} is a file: name the folder that holds it")
        if self.missing and not self.folders:
            raise LookalikeError(missing_message(self.missing))
        if not paths and not has_index(index):
            raise BadRequestError(f"there is no index in {index_folder(index)}: name a folder")
        for text in self.methods:
            parse_method(text)

    def run(
        self,
        writer: Writer,
        workers: Workers,
        listener: Listener,
        *,
        retry: bool = False,
        settle: float = 0,
    ) -> Report:
        with writer.catalog.read() as view:
            recorded = view.methods()
            folders = self.folders or [root.path for root in view.roots()]
        if not folders:
            raise BadRequestError(f"the index in {writer.catalog.folder} knows no folder: name one")
        methods = choose_methods(recorded, self.methods)
        with writer.edit() as edit:
            scopes = choose_scopes(edit, folders, self.exclude)
            for name, record in methods.items():
                edit.add_method(name, record)
        try:
            report = update(writer, scopes, workers, listener, retry=retry, settle=settle)
        except StartError:
            # A method that cannot run here must not be left to fail every later build.
            with writer.edit() as edit:
                for name in methods.keys() - recorded.keys():
                    if not edit.covered(name):
                        edit.drop_method(name)
            raise
        report.missing = self.missing
        if self.missing:
            report.warnings.append(missing_message(self.missing))
            listener.warn(report.warnings[-1])
        listener.finish(report)
        return report


def update(
    writer: Writer,
    scopes: Sequence[Scope],
    workers: Workers,
    listener: Listener,
    *,
    retry: bool = False,
    settle: float = 0,
) -> Report:
    """Make the index agree with the files in some scopes."""
    with writer.catalog.read() as view:
        workers.use(view.methods())
    diff = Diff(writer.catalog, scopes, listener, retry)
    report = Report(0, 0, 0, 0, diff.unchanged, [], diff.still_failed, warnings=diff.warnings)
    report.skipped = {os.fsdecode(kind): count for kind, count in diff.skipped.most_common()}
    for warning in diff.warnings:
        listener.warn(warning)

    committer = Committer(writer)
    for root in diff.roots:
        committer.add(Edit.update_root, root)
    for failure in diff.obsolete:
        committer.add(Edit.drop_failure, failure.root, failure.relative)
    moves = MoveDetection(committer, diff, report, listener)
    files = moves.settle()
    committer.total = len(files)
    committer.commit()
    Pipeline(committer, workers, report, listener).run(files, moves, settle)
    publishing.refresh(writer, final=True)
    return report
