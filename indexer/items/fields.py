"""Gives indexed pictures the fields that a table has for them."""

import os

import msgspec

from engine.errors import BadRequestError
from engine.items import changed_fields
from indexer.items.labels import Labels, Row, match_paths
from store.view import View
from store.writer import Writer

_AT_ONCE = 2000  # pictures in one commit, so that other writers get their turns


class SkippedRow(msgspec.Struct):
    line: int
    reason: str


class FieldsReport(msgspec.Struct):
    """How many pictures' fields changed or were right already, and the rows that were left out."""

    changed: int = 0
    unchanged: int = 0
    skipped: list[SkippedRow] = []


def attach(labels: Labels, index: str | os.PathLike[str] | None = None) -> FieldsReport:
    """Set each row's fields, and remove those whose cells are empty. Other fields stay."""
    writer, report = Writer.shared(index, may_create=False), FieldsReport()
    with writer.catalog.read() as view:
        rows = list(_rows_by_id(view, labels, report).items())
    for start in range(0, len(rows), _AT_ONCE):
        with writer.edit() as edit:
            for id, row in rows[start : start + _AT_ONCE]:
                old = edit.fields(id)
                try:
                    new = changed_fields(old, labels.fields(row))
                except BadRequestError as error:
                    report.skipped.append(SkippedRow(row.line, str(error)))
                    continue
                edit.set_fields(id, new)
                report.changed += new != old
                report.unchanged += new == old
    report.skipped.sort(key=lambda row: row.line)
    return report


def _rows_by_id(view: View, labels: Labels, report: FieldsReport) -> dict[int, Row]:
    ids = {os.fsdecode(view.path(record)): record.id for record in view.records()}
    paths = match_paths(labels, ids)
    rows: dict[int, Row] = {}
    for row in labels.rows:
        found = _ids_named(view, labels.column, row.name, [ids[path] for path in paths[row.name]])
        if len(found) == 1 and found[0] not in rows:
            rows[found[0]] = row
            continue
        if not found:
            reason = f"the index has no picture {row.name!r}" if row.name else "it names no picture"
        elif len(found) > 1:
            reason = f"{len(found):,} pictures' paths end in {row.name!r}: give more of the path"
        else:
            reason = f"line {rows[found[0]].line} names the same picture in another way"
        report.skipped.append(SkippedRow(row.line, reason))
    return rows


def _ids_named(view: View, heading: str, name: str, by_path: list[int]) -> list[int]:
    """A name is a path or a key, unless its column is headed `id` or `key`."""
    if heading.lower() == "id":
        return [int(name)] if name.isdecimal() and view.record(int(name[:20])) else []
    by_key = [keyed] if (keyed := view.id_of_key(name)) else []
    return by_key if heading.lower() == "key" else by_path or by_key
