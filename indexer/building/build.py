"""A build: scan, recognise known content, describe the rest, publish."""

import os
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from engine.errors import BadRequestError, LookalikeError
from engine.methods import recorded_method
from engine.status import is_online
from indexer.building import publishing
from indexer.building.committing import Committer
from indexer.building.methods import choose_methods, parse_method
from indexer.building.pipeline import Pipeline
from indexer.building.recording import Recorder
from indexer.files.diff import Diff
from indexer.files.moves import MoveDetection
from indexer.files.roots import (
    choose_scopes,
    listed,
    missing_message,
    move_links_to_targets,
    resolve,
)
from indexer.files.scan import Scope
from indexer.report import Listener, Report
from indexer.workers import StartError, Workers, choose_workers
from store.catalog import Catalog, has_index, index_folder
from store.edit import Edit
from store.records import overlap
from store.view import AnyPath
from store.writer import Writer


class MethodDroppedError(LookalikeError):
    """A new method could not be made ready, and the index is without it again."""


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

    Every picture in the index also gains the methods and keypoints that it lacks.

    Parameters
    ----------
    folders
        One folder or several. Their sub-folders are included.
    index
        The index folder. By default `$LOOKALIKE_INDEX`, else one in the user's data folder.
    methods
        Names, or "name:key=value,...", to hold besides those that the index has.
    jobs
        How many worker processes. By default one for each core.
    exclude
        Globs for files and folders to leave out. They are remembered.
    scheduler
        The address of a Dask cluster to use in place of local processes.
    retry
        Try failed files again although they have not changed.
    listener
        Hears of progress and warnings.

    Examples
    --------
    >>> indexer.build("photos", methods=["appearance", "sieve"]).added
    1000
    """
    request = BuildRequest(folders, index, methods, exclude)
    with choose_workers(jobs, scheduler) as workers, Writer.open(index) as writer:
        recorder = Recorder(writer.catalog.folder, listener or Listener())
        with recorder.building():
            scopes = request.record(writer)
            diff = Diff(writer.catalog, scopes, recorder, lambda failure: retry or failure.passing)
            report = update(writer, diff, workers, recorder)
            publishing.refresh(writer, recorder.advance)
    if missing := request.missing():
        report.missing = missing
        report.warnings.append(missing_message(missing))
        recorder.warn(report.warnings[-1])
    recorder.finish(report)
    return report


class BuildRequest:
    """What a build is asked to do, checked before anything is written.

    One of the folders must be there. For a watcher, one that is indexed and offline will do.
    """

    def __init__(
        self,
        folders: AnyPath | Iterable[AnyPath],
        index: str | os.PathLike[str] | None,
        methods: str | Iterable[str],
        exclude: str | Iterable[str],
        *,
        watching: bool = False,
    ) -> None:
        self.folders = [resolve(folder) for folder in listed(folders)]
        self.methods, self.exclude = listed(methods), listed(exclude)
        if files := [name for name in self.missing() if os.path.isfile(name)]:
            raise BadRequestError(f"{files[0]!r} is a file: name the folder that holds it")
        if self.folders and not self.present() and not (watching and self._is_indexed(index)):
            raise LookalikeError(missing_message(self.missing()))
        if not self.folders and not has_index(index):
            raise BadRequestError(f"there is no index in {index_folder(index)}: name a folder")
        for text in self.methods:
            parse_method(text)

    def present(self) -> list[bytes]:
        return [folder for folder in self.folders if os.path.isdir(folder)]

    def missing(self) -> list[str]:
        return [os.fsdecode(folder) for folder in self.folders if not os.path.isdir(folder)]

    def record(self, writer: Writer) -> list[Scope]:
        """Enter the folders, exclusions and methods in the index, and return what to scan."""
        with writer.catalog.read() as view:
            recorded, roots = view.methods(), [root.path for root in view.roots()]
            if not (self.folders or roots or view.count() or self.methods):
                raise BadRequestError(
                    f"the index in {writer.catalog.folder} knows no folder: name one"
                )
        methods = choose_methods(recorded, self.methods)
        with writer.edit() as edit:
            for name, record in methods.items():
                if name not in edit.methods():
                    edit.add_method(name, record)
            scopes = choose_scopes(edit, self.present() if self.folders else roots, self.exclude)
        if new := {scope.root.id for scope in scopes if scope.root.unfinished}:
            move_links_to_targets(writer, new)
        return scopes

    def _is_indexed(self, index: str | os.PathLike[str] | None) -> bool:
        if not has_index(index):
            return False
        with Catalog.open(index).read() as view:
            return any(overlap(root.path, it) for root in view.roots() for it in self.folders if it)


def update(
    writer: Writer,
    diff: Diff,
    workers: Workers,
    listener: Listener,
    *,
    settle: float = 0,
    pause: Callable[[], bool] = lambda: False,
) -> Report:
    """Make the index agree with the files, then give its pictures whatever they lack.

    Files modified within the last `settle` seconds are left for another time, and so is the rest
    of the second step once `pause` says so.
    """
    report = Report(0, 0, 0, 0, diff.unchanged, [], diff.still_failed, warnings=diff.warnings)
    report.skipped = {os.fsdecode(kind): count for kind, count in diff.skipped.most_common()}
    for warning in diff.warnings:
        listener.warn(warning)

    committer = Committer(writer)
    for failure in diff.obsolete:
        committer.add(Edit.drop_failure, failure.root, failure.relative)
    moves = MoveDetection(committer, diff, report, listener)
    files = moves.settle()
    # Taken back below. A round that is over within one commit so changes nothing.
    for root in diff.roots.values() if files else ():
        committer.add(Edit.update_root, replace(root, unfinished=True))

    pipeline = Pipeline(committer, workers, report, listener, len(files))
    _prepare(writer, workers, listener, needed=pipeline.total > 0)
    try:
        pipeline.index(files, moves, settle)
        for root in diff.roots.values():
            if not report.postponed or is_online(root.path):  # else its drive has gone meanwhile
                committer.add(Edit.update_root, root)
        committer.commit()
        pipeline.complete(pause)
    except StartError as error:
        raise _dropping(writer, workers.methods, error) from None
    committer.commit()
    return report


def _prepare(writer: Writer, workers: Workers, listener: Listener, needed: bool) -> None:
    """Fetch and convert what the methods need, if there is work for them or they are new."""
    with writer.catalog.read() as view:
        methods = view.methods()
        wanted = [name for name in methods if needed or not view.covered(name)]
    for name in wanted:
        try:
            recorded_method(name, methods[name]).prepare(listener.advance)
        except LookalikeError as error:
            raise _dropping(writer, [name], error) from None
    workers.use(methods)


def _dropping(writer: Writer, names: Iterable[str], error: LookalikeError) -> LookalikeError:
    """A method that has never run here must not be left to fail every later build."""
    with writer.edit() as edit:
        unused = [name for name in names if not edit.covered(name)]
        for name in unused:
            edit.drop_method(name)
    return MethodDroppedError(str(error)) if unused else error
