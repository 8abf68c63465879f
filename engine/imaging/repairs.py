"""Files that every viewer shows and Pillow refuses."""

import io
import zlib
from collections.abc import Iterator
from typing import IO

import numpy as np
from PIL import Image

from engine.errors import UnreadableImageError
from engine.imaging.formats import Admit, open_image

_JPEG, _END_OF_JPEG = b"\xff\xd8\xff", b"\xff\xd9"
_PNG = b"\x89PNG\r\n\x1a\n"
_MOST_MISSING = 0.1  # of a JPEG's rows
_LARGEST_PROFILE = 32 << 20  # bytes
_RESTART = range(0xD0, 0xD8)


def repaired(file: IO[bytes], admit: Admit) -> Image.Image | None:
    """The picture without what stopped the decoder, if that is a known and harmless fault."""
    file.seek(0)
    head = file.read(len(_PNG))
    file.seek(0)
    if head.startswith(_JPEG):
        return _jpeg_without_end(file.read(), admit)
    return _png_without_bad_metadata(file.read()) if head == _PNG else None


def _jpeg_without_end(content: bytes, admit: Admit) -> Image.Image:
    """Some phones leave the end marker out. Its `note` says if the picture itself is short."""
    content = content[: _end_of_scans(content)]

    def rough(padding: bytes) -> np.ndarray:
        image = open_image(io.BytesIO(content + padding + _END_OF_JPEG))
        image.draft(None, (1, 1))
        return np.asarray(image)

    image = open_image(io.BytesIO(content + _END_OF_JPEG))
    admit(*image.size)
    # The decoder reads what follows the data only if it lacks some, and leaves the rest mid-grey.
    if not np.array_equal(shown := rough(b""), rough(b"\x55" * 256)):
        rows = shown.reshape(len(shown), -1)
        if np.argmin(
            np.append((rows[::-1] == rows[-1, -1]).all(axis=1), False)
        ) > _MOST_MISSING * len(rows):
            raise UnreadableImageError("the picture is cut short: much of it is missing")
        image.info["note"] = "the file is cut short, and a little of the picture is missing"
    return image


def _end_of_scans(content: bytes) -> int:
    """Where the segments stop making sense, as at a maker's trailer."""
    place = 2
    while (place := content.find(b"\xff", place, len(content) - 1)) >= 0:
        marker = content[place + 1]
        if marker in (0, 0xFF) or marker in _RESTART:  # part of a scan's data
            place += 1
        elif marker < 0xC0 or marker in (0xD8, 0xD9):
            return place
        else:
            place += 2 + int.from_bytes(content[place + 2 : place + 4])
    return len(content)


def _png_without_bad_metadata(content: bytes) -> Image.Image:
    """Pillow refuses a bad checksum in any chunk, and over 1 MiB of compressed text or profile."""
    kept, profile = [_PNG], None
    for kind, chunk in _chunks(content):
        essential = kind[:1].isupper()
        if not essential and zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            continue
        if kind == b"iCCP":
            packed = chunk[8:-4].partition(b"\0")[2][1:]
            profile = zlib.decompressobj().decompress(packed, _LARGEST_PROFILE)
        elif kind not in (b"tEXt", b"zTXt", b"iTXt"):
            kept.append(chunk)
    image = open_image(io.BytesIO(b"".join(kept)))
    image.info["icc_profile"] = profile
    return image


def _chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    place = len(_PNG)
    while content[place + 4 : place + 8].isalpha():
        end = place + 12 + int.from_bytes(content[place : place + 4])
        yield content[place + 4 : place + 8], content[place:end]
        place = end
