"""Writing CSV in which every text stays one cell of text, and undoing that on reading."""

import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

FIELD_PREFIX = "fields."  # where some columns have it, only those are read as fields
# What a spreadsheet would run, after any apostrophes. A plain number, such as -5, is not.
_FORMULA = re.compile(r"'*(?![+-][0-9.]+\Z)\s*[=+\-@]")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table for spreadsheet programs and pandas."""
    # Without the byte-order mark, Excel misreads every name that is not ASCII.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        # Quoted, a name stays in one cell even where semicolons or tabs part the columns.
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerows(map(_guarded, row) for row in itertools.chain([header], rows))


def field_columns(
    pictures: Sequence[Mapping[str, str | list[str]]],
) -> tuple[list[str], Iterator[list[str | None]]]:
    """The headings for some pictures' fields, and each picture's cells. A list is JSON."""
    names = sorted({name for fields in pictures for name in fields})
    cells = (
        [
            json.dumps(it, ensure_ascii=False) if isinstance(it, list) else it
            for it in map(fields.get, names)
        ]
        for fields in pictures
    )
    return [FIELD_PREFIX + name for name in names], cells


def unguarded(cell: str) -> str:
    """Take off what keeps a cell text in a spreadsheet: `'=1` and `="007"`."""
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:]
    return quoted[1] if (quoted := re.fullmatch(r'="([^"]*)"', cell)) else cell


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
