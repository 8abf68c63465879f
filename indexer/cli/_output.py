"""Files that commands write. A bad name is refused before any work, and no photo is replaced."""

from __future__ import annotations

import codecs
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from numpy import ndarray

_MARK = "Drawn by Lookalike"
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


class _OutputFile(click.Path):
    """A file that can be written, and whose name has one of the suffixes, if any are given."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self._suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        if self._suffixes and path.suffix.lower() not in self._suffixes:
            self.fail(f"{path} must end in {' or '.join(self._suffixes)}", param, ctx)
        if not (path.exists() or (path.parent.is_dir() and os.access(path.parent, os.W_OK))):
            self.fail(f"{path.parent} is not a folder that can be written to", param, ctx)
        if objection := self._objection(path):
            self.fail(f"{path} {objection}: choose another name", param, ctx)
        return path

    def _objection(self, path: Path) -> str | None:
        raise NotImplementedError


class _ReportFile(_OutputFile):
    """Text, which may replace only a file of its own kind: by its name, or by how it starts."""

    kind: str
    usual_suffixes: tuple[str, ...]
    starts: tuple[bytes, ...]

    def _objection(self, path: Path) -> str | None:
        from engine.imaging import FORMATS

        suffixes = [Path(name).suffix.lower() for name in (path, os.path.realpath(path))]
        if {suffix[1:] for suffix in suffixes}.intersection(" ".join(FORMATS.values()).split()):
            return "names a picture"
        head = _head(path)
        named_so = suffixes[1] in self.usual_suffixes and b"\0" not in head
        if head and not (named_so or head.lower().startswith(self.starts)):
            return f"exists, and is not {self.kind}"
        return None


class CsvFile(_ReportFile):
    kind, usual_suffixes, starts = "a spreadsheet", (".csv",), (codecs.BOM_UTF8 + b'"',)


class HtmlFile(_ReportFile):
    kind, usual_suffixes, starts = "a web page", (".html", ".htm"), (b"<!doctype html",)


class DrawingFile(_OutputFile):
    """A picture, which may replace only one that `save_drawing` wrote."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(*suffixes or _FORMATS)

    def _objection(self, path: Path) -> str | None:
        head = _head(path)
        return "exists, and is not ours" if head and _MARK.encode() not in head else None


def refuse_one_file(**outputs: Path | None) -> None:
    paths = [os.path.realpath(path) for path in outputs.values() if path]
    if len(set(paths)) < len(paths):
        raise click.UsageError(f"--{' and --'.join(outputs)} name the same file: change one")


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(256)


def save_drawing(pixels: ndarray, path: Path) -> None:
    from PIL import Image, PngImagePlugin

    text, content = PngImagePlugin.PngInfo(), io.BytesIO()
    text.add_text("Comment", _MARK)
    format = _FORMATS[path.suffix.lower()]
    Image.fromarray(pixels).save(content, format, pnginfo=text, comment=_MARK, quality=90)
    path.write_bytes(content.getvalue())
