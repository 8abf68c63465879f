"""The classes of a folder's pictures, from a CSV file such as `lookalike fields` reads."""

import os
from pathlib import Path, PurePath

from engine.errors import BadRequestError
from indexer.files.scan import Scan
from indexer.items.labels import Labels, match_paths
from indexer.report import Listener

_SKIPPED_SHOWN = 10


def classes_by_path(
    labels: Labels, field: str | None, folder: Path, index: Path, listener: Listener
) -> dict[PurePath, list[str]]:
    """Each picture's values of one field, by its path within the folder.

    The listener is warned of rows that name no one picture, and of pictures that have no class.
    """
    field = _chosen(field, list(labels.rows[0].values) if labels.rows else [])
    paths = [str(folder / os.fsdecode(relative)) for relative, _ in Scan.of_folder(folder, index)]
    matches = match_paths(labels, paths)
    classes: dict[PurePath, list[str]] = {}
    skipped = []
    for row in labels.rows:
        if len(found := matches[row.name]) != 1:
            count = f"{len(found):,} pictures" if found else "no picture"
            skipped.append(f"line {row.line} names {count} in {folder}: {row.name[:200]!r}")
        elif row.values[field]:
            path = PurePath(found[0]).relative_to(folder)
            classes[path] = list(dict.fromkeys([*classes.get(path, ()), *row.values[field]]))
    if not classes:
        reason = skipped[0] if skipped else f"the field {field!r} is empty"
        raise BadRequestError(f"the labels give no picture a class: {reason}")
    for reason in skipped[:_SKIPPED_SHOWN]:
        listener.warn(f"left out of the labels: {reason}")
    if len(skipped) > _SKIPPED_SHOWN:
        listener.warn(f"left out of the labels: {len(skipped) - _SKIPPED_SHOWN:,} more rows")
    if unlabelled := len(paths) - len(classes):
        listener.warn(f"pictures with no class, which count as wrong when found: {unlabelled:,}")
    return classes


def _chosen(field: str | None, fields: list[str]) -> str:
    if not fields:
        raise BadRequestError("the labels have no rows, or no column of classes")
    if field in fields or (field is None and len(fields) == 1):
        return field or fields[0]
    problem = "have several fields" if field is None else f"have no field {field!r}"
    raise BadRequestError(f"the labels {problem}: give --field one of {', '.join(fields)}")
