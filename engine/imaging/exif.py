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
_DAY = r"(\d{4})(?:\D+|(?=\d{4}))(\d\d?)\D*(\d\d?)"
_DATE = re.compile(_DAY + r"(?:[\s:T_-]*(\d\d?)[:.\s]*(\d\d?)(?:[:.\s]*(\d\d?))?)?")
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
                return _parse_date(text.decode() if isinstance(text, bytes) else text)
    return None


def _parse_date(text: str) -> datetime:
    """Cameras write other separators, leave the time out, and call the hour after midnight 24."""
    text = text.strip("\0 ")
    if not (match := _DATE.match(text)):
        return datetime.strptime(text, "%a %b %d %H:%M:%S %Y")  # as C's ctime writes it
    year, month, day, hour, minute, second = (int(number or 0) for number in match.groups())
    if half := re.search(r"([ap])\.?m\b", text, re.IGNORECASE):
        hour = hour % 12 + 12 * (half[1] in "pP")
    return datetime(year, month, day, 0 if hour == 24 else hour, minute, min(second, 59))
