"""A listing as JSON, as a table, and as a contact sheet."""

import base64
import contextlib
from pathlib import Path
from typing import Any

from engine.collection import Collection
from engine.errors import LookalikeError
from engine.imaging import decode, encode_jpeg
from indexer.reports.listing import MISSING, Entry, Listing, facts

_SIDE = 240  # pixels


def as_json(group: list[Entry]) -> dict[str, Any]:
    indexed = [entry for entry in group if entry.image]
    line: dict[str, Any] = {"paths": [entry.path for entry in indexed]}
    if (first := group[0]).image:
        line["roles"] = [entry.role for entry in group]
    else:
        line = {"path": first.path, "status": first.role} | line
    optional = {
        "error": first.error,
        "missing": [entry.path for entry in indexed if entry.note == MISSING],
        "notes": {entry.path: entry.note for entry in indexed if entry.note not in ("", MISSING)},
    }
    return line | {name: value for name, value in optional.items() if value}


def as_table(listing: Listing) -> tuple[list[str], list[list[object]]]:
    """A header, and a row for each file."""
    header = ["group", "role", "path", "width", "height", "bytes", "date"]
    if any(entry.note for group in listing.groups for entry in group):
        header.append("note")
    rows = []
    for number, group in enumerate(listing.groups, 1):
        for role, path, image, _, note in group:
            sizes = [image.width, image.height, image.size, image.date] if image else [""] * 4
            rows.append([number, role, path, *sizes, note][: len(header)])
    return header, rows


def write_sheet(listing: Listing, path: Path, collection: Collection) -> None:
    """One HTML file that needs nothing else."""
    import jinja2

    def preview(entry: Entry) -> str | None:
        with contextlib.suppress(LookalikeError):  # unreadable, or removed a moment ago
            source = collection.thumbnail(entry.image.id) if entry.image else entry.path
            jpeg = encode_jpeg(decode(source, _SIDE).pixels, quality=70)
            return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
        return None

    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = templates.get_template("sheet.html").stream(
        listing=listing, preview=preview, facts=facts, Path=Path
    )
    page.dump(str(path), "utf-8", errors="backslashreplace")  # a name need not be UTF-8
