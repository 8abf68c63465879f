"""The findings as a contact sheet: one HTML file that needs nothing else."""

import base64
import contextlib
from pathlib import Path

import jinja2

from engine.collection import Collection
from engine.errors import LookalikeError
from engine.imaging import decode, encode_jpeg
from indexer.reports.findings import Entry, Findings, facts

_SIDE = 240  # pixels


def write_sheet(findings: Findings, path: Path, collection: Collection) -> None:
    def preview(entry: Entry) -> str | None:
        with contextlib.suppress(LookalikeError):  # unreadable, or removed a moment ago
            source = collection.thumbnail(entry.image.id) if entry.image else entry.path
            jpeg = encode_jpeg(decode(source, _SIDE).pixels, quality=70)
            return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
        return None

    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = templates.get_template("sheet.html").stream(
        findings=findings, preview=preview, facts=facts, Path=Path
    )
    page.dump(str(path), "utf-8", errors="backslashreplace")  # a name need not be UTF-8
