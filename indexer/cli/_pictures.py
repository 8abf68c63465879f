"""Pictures named on the command line, and those that commands write."""

from __future__ import annotations

import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from engine.errors import BadRequestError

if TYPE_CHECKING:
    from numpy import ndarray

_MARK = "Drawn by Lookalike"
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}

output_file = click.Path(dir_okay=False, path_type=Path)


def example(text: str) -> str | int | bytes:
    """A file's name, `-` for standard input, or an id if no file is so named."""
    if text == "-":
        return sys.stdin.buffer.read()
    return int(text) if text.isdecimal() and len(text) < 20 and not os.path.exists(text) else text


def check_output(path: Path, suffixes: tuple[str, ...] = tuple(_FORMATS)) -> None:
    """Refuse to replace anything but an earlier drawing: it might be a photo."""
    if path.suffix.lower() not in suffixes:
        raise BadRequestError(f"cannot write {path}: end its name in {' or '.join(suffixes)}")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if _MARK.encode() not in file.read(256):
                raise BadRequestError(f"{path} exists, and is not ours: choose another name")


def save(pixels: ndarray, path: Path) -> None:
    from PIL import Image, PngImagePlugin

    text, content = PngImagePlugin.PngInfo(), io.BytesIO()
    text.add_text("Comment", _MARK)
    format = _FORMATS[path.suffix.lower()]
    Image.fromarray(pixels).save(content, format, pnginfo=text, comment=_MARK, quality=90)
    path.write_bytes(content.getvalue())
