"""Decides when the shortlist files are written anew. Until then, readers make up the difference."""

from pathlib import Path

from store.snapshots import Draft, Files, sweep
from store.view import View
from store.writer import Writer

_CHANGES = 2000  # that every search can afford to look through


def refresh(writer: Writer, final: bool) -> None:
    """Publish the files that are due. At the end of a build, also mend any that are damaged."""
    with writer.catalog.read() as view:
        methods = list(view.methods())
    for method in methods:
        with writer.catalog.read() as view:
            files = _files(view, writer.catalog.folder, method)
            due = _is_due(view, method, final)
        if (due or final) and files and files.problems(thorough=False):
            _publish(writer, method, None)
        elif due:
            _publish(writer, method, files)
    if final:
        sweep(writer)


def problems(view: View, folder: Path) -> list[str]:
    """What is wrong with the published files, reading all of each."""
    published = [_files(view, folder, method) for method in view.methods()]
    return [problem for files in published if files for problem in files.problems(thorough=True)]


def rebuild(writer: Writer) -> None:
    """Make every file anew from the catalog."""
    with writer.catalog.read() as view:
        methods = list(view.methods())
    for method in methods:
        _publish(writer, method, None)


def _files(view: View, folder: Path, method: str) -> Files | None:
    snapshot = view.snapshot(method)
    return Files(folder, method, snapshot) if snapshot else None


def _is_due(view: View, method: str, final: bool) -> bool:
    """Writing costs in proportion to the collection, so a build does it at geometric intervals."""
    snapshot = view.snapshot(method)
    sequence, images = (snapshot.sequence, snapshot.details.images) if snapshot else (0, 0)
    enough = min(_CHANGES, images // 20 + 1) if final else max(_CHANGES, images // 8)
    return len(view.changes(method, sequence)[1]) >= enough


def _publish(writer: Writer, method: str, earlier: Files | None) -> None:
    # Slow to import, and most reruns publish nothing.
    from threadpoolctl import threadpool_limits

    from engine.shortlist.writing import write

    with threadpool_limits(1), Draft.open(writer, method) as draft:
        with writer.catalog.read() as view:
            sequence, details = write(view, method, draft, earlier)
        draft.publish(sequence, details)
