"""Fields for pictures from a CSV file, as people and spreadsheets save it.

One column names the pictures, and each other is a field. A field gets several values from repeated
rows, repeated columns, or a cell that holds a JSON list.
"""

import collections
import contextlib
import csv
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import ftfy
import msgspec

from engine.errors import BadRequestError
from engine.imaging import readable_extensions
from indexer.spreadsheets import FIELD_PREFIX, unguarded

_DELIMITERS = ",;\t|"
_TOP_ROWS = 50  # in which the header is looked for
_PICTURE_COLUMNS = (
    *("path", "filepath", "imagepath", "file", "filename", "imagefile", "imagename"),
    *("key", "image", "picture", "photo"),
)

_Line = tuple[int, list[str]]  # its number, and its cells


class Row(NamedTuple):
    """All that a file says of one picture."""

    name: str  # a path, a key or an id
    line: int  # the first that names it
    values: dict[str, list[str]]  # for each field of the file; none if its cells are empty


class Labels(NamedTuple):
    """A file's rows, and how it was read."""

    rows: list[Row]
    column: str  # the one that names the pictures
    encoding: str
    lists: set[str]  # the fields that are lists, and not single texts
    folder: Path  # where relative paths are looked for first

    def fields(self, row: Row) -> dict[str, str | list[str] | None]:
        """A row's fields, with None for those whose cells are empty."""
        return {
            name: (values if name in self.lists else values[0]) if values else None
            for name, values in row.values.items()
        }


def read_labels(
    file: str | os.PathLike[str],
    *,
    column: str | None = None,
    split: Collection[str] = (),
    encoding: str | None = None,
) -> Labels:
    """Read a table of pictures and their fields.

    Parameters
    ----------
    file
        Cells are parted by commas, semicolons, tabs or bars. Titles and empty rows are skipped.
    column
        The heading of the column that names the pictures. By default it is one such as `path`,
        `filename` or `key`, or else the first that holds the names of picture files.
    split
        Fields whose cells are lists, such as `red, green` or `red|green`.
    encoding
        Needed only if it is not UTF-8, UTF-16 or Windows-1252.

    Examples
    --------
    >>> labels = read_labels("labels.csv")  # doctest: +SKIP
    >>> {row.name: labels.fields(row) for row in labels.rows}  # doctest: +SKIP
    {'shoes/red.jpg': {'brand': 'Acme', 'tags': ['sale', 'new']}}
    """
    path = Path(file)
    try:
        text, encoding = _decoded(path.read_bytes(), encoding)
        delimiter, start, place = _find_header(text, column)
        lines = itertools.islice(_lines(text, delimiter), start, None)
        _, header = next(lines)
        rows, lists = _rows(header, place, lines, split)
    except BadRequestError as error:
        raise BadRequestError(f"{path}: {error}") from None
    return Labels(rows, header[place], encoding, lists, path.absolute().parent)


def match_paths(labels: Labels, paths: Iterable[str]) -> dict[str, list[str]]:
    """For each row's name, those of some absolute paths that it may mean. One is wanted.

    A name is a whole path, or one relative to the file, or else any ending of a path, such as the
    file's name alone. Backslashes and the two Unicode spellings of an accent make no difference.
    """
    lengths = {len(_parts(row.name)) for row in labels.rows}
    by_ending = collections.defaultdict(list)
    for path in paths:
        parts = _parts(path)
        for length in {min(length, len(parts)) for length in lengths} | {len(parts)}:
            by_ending[parts[-length:]].append(path)

    def meanings(name: str) -> Iterator[str]:
        beside = os.path.join(labels.folder, os.path.expanduser(name.replace("\\", "/")))
        yield os.path.normpath(beside)
        yield os.path.realpath(beside)
        yield name

    def matches(name: str) -> list[str]:
        found = next(filter(None, (by_ending.get(_parts(it)) for it in meanings(name))), [])
        return [name] if name.startswith("/") and name in found else found

    return {row.name: matches(row.name) if row.name else [] for row in labels.rows}


def _parts(path: str) -> tuple[str, ...]:
    """The first is empty if the path is absolute."""
    first, *rest = re.split(r"[/\\]", unicodedata.normalize("NFC", path))
    return tuple(part for part in (first, *filter(None, rest)) if part != ".")


def _decoded(content: bytes, encoding: str | None) -> tuple[str, str]:
    if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise BadRequestError("this is a workbook: save its sheet as CSV")
    try:
        text, used = (content.decode(encoding), encoding) if encoding else ftfy.guess_bytes(content)
    except (LookupError, UnicodeError) as error:
        raise BadRequestError(f"{error}: name the file's encoding with --encoding") from None
    if "\0" in text:
        raise BadRequestError("this is not text: save it as CSV, or give its --encoding")
    return text.lstrip("\ufeff"), used.removeprefix("sloppy-").removesuffix("-variants")


def _lines(text: str, delimiter: str) -> Iterator[_Line]:
    """The rows that are not empty, less the spaces around cells and the empty cells at the end."""
    # Strict, or a quote that is never closed would swallow the rest of the file.
    lines = (line.rstrip(" \r\n") + "\n" for line in io.StringIO(text, newline=""))
    table = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for raw in table:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, cells
            number = table.line_num + 1
    except csv.Error as error:
        raise BadRequestError(
            f"line {number} is not valid CSV ({error}): check its quotes"
        ) from None


def _find_header(text: str, column: str | None) -> tuple[str, int, int]:
    """The delimiter, the header's place among the rows, and the place of the pictures' column."""
    found = []
    for delimiter in _DELIMITERS:
        top: list[list[str]] = []
        with contextlib.suppress(BadRequestError):  # most likely, the delimiter is another
            top.extend(cells for _, cells in itertools.islice(_lines(text, delimiter), _TOP_ROWS))
        if header := _header_by_name(top, column) or (None if column else _header_by_files(top)):
            found.append((len(top[header[0]]), delimiter, *header))
    if not found:
        raise BadRequestError(
            f"no column is headed {column!r}"
            if column
            else "found no header row with a column of pictures and one of fields: head them as in "
            "`path,brand`, or name the pictures' column with --column"
        )
    return max(found, key=lambda it: it[0])[1:]


def _header_by_name(top: list[list[str]], column: str | None) -> tuple[int, int] | None:
    """Of the rows with such a heading, the widest: a title may have one too."""
    found = []
    for start, cells in enumerate(top):
        headings = list(map(_plain_heading, cells))
        wanted = [_plain_heading(column)] if column else _PICTURE_COLUMNS
        places = [headings.index(name) for name in wanted if name in headings]
        if places and len(cells) > 1 and (column or not any(map(_is_picture_file, cells))):
            found.append((start, places[0]))
    return max(found, key=lambda it: len(top[it[0]]), default=None)


def _header_by_files(top: list[list[str]]) -> tuple[int, int] | None:
    """The row above the first that names a picture's file."""
    for start, cells in enumerate(top):
        for place, cell in enumerate(cells):
            if _is_picture_file(cell):
                return (start - 1, place) if start and len(top[start - 1]) > max(place, 1) else None
    return None


def _plain_heading(heading: str) -> str:
    return re.sub(r"[\s_#-]", "", heading.casefold())


def _is_picture_file(cell: str) -> bool:
    return os.path.splitext(cell)[1][1:].lower() in readable_extensions()


def _rows(
    header: list[str], place: int, lines: Iterable[_Line], split: Collection[str]
) -> tuple[list[Row], set[str]]:
    """The rows, and the names of the fields that are lists."""
    columns = _field_columns(header, place)
    if unknown := sorted(set(split) - set(columns.values())):
        raise BadRequestError(f"there is no field {unknown[0]!r} to split")
    rows: dict[str, Row] = {}
    lists = {name for name, count in collections.Counter(columns.values()).items() if count > 1}
    for number, cells in lines:
        if len(cells) > len(header):
            raise BadRequestError(
                f"line {number} has {len(cells)} cells, and the header {len(header)}: "
                f"give {cells[len(header)][:60]!r} a heading, or put its cell in quotes"
            )
        if cells == header:  # as where two files were joined
            continue
        cells += [""] * (len(header) - len(cells))
        name = unguarded(cells[place])
        # Rows that name no picture are kept apart, for each to be reported.
        row = rows.setdefault(name or f"\0{number}", Row(name, number, {}))
        for at, field in columns.items():
            held = row.values.setdefault(field, [])
            listed = _listed(cells[at], field in split)
            values = [_as_typed(unguarded(cells[at]))] if listed is None else listed
            held += [value for value in dict.fromkeys(values) if value and value not in held]
            if listed is not None or len(held) > 1:
                lists.add(field)
    return list(rows.values()), lists


def _field_columns(header: list[str], place: int) -> dict[int, str]:
    """A column with no heading, such as pandas's row numbers, is no field."""
    prefix = FIELD_PREFIX if any(name.startswith(FIELD_PREFIX) for name in header) else ""
    return {
        at: _as_typed(name.removeprefix(prefix))
        for at, name in enumerate(header)
        if name and at != place and name.startswith(prefix)
    }


def _listed(cell: str, split: bool) -> list[str] | None:
    if cell.startswith("["):
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(cell, type=list[str])
    if split:
        return [piece.strip() for piece in re.split("[,;|\n]", _as_typed(unguarded(cell)))]
    return None


def _as_typed(text: str) -> str:
    """The spelling that someone would type into a filter for text that looks like this."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")
