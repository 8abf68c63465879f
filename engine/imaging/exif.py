"""The two things that we want from EXIF. Damaged metadata never costs the picture."""

import contextlib
import re
from datetime import datetime

from PIL import ExifTags, Image

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = frozenset(_TURNS[orientation] for orientation in (5, 6, 7, 8))


def upright_turn(image: Image.Image) -> Image.Transpose | None:
    """What a loaded image still needs to be upright."""
    with contextlib.suppress(Exception):
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def date_taken(image: Image.Image) -> datetime | None:
    """The time on the camera's clock."""
    for tag in (ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized):
        with contextlib.suppress(Exception):
            exif = image.getexif()
            if text := exif.get_ifd(ExifTags.IFD.Exif).get(tag) or exif.get(tag):
                year, month, day, hour, minute, second = map(int, re.findall(r"\d+", text)[:6])
                return datetime(year, month, day, hour, minute, second)
    return None
