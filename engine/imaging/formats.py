"""Which files count as pictures, and how large they may be."""

import functools
import importlib.util
import os
import warnings
from typing import IO

import pillow_heif
from PIL import Image, UnidentifiedImageError

from engine.errors import UnreadableImageError
from engine.imaging import raw

MAX_PIXELS = 300_000_000
MAX_SIDE = 1_000_000
MAX_FILE_SIZE = 2 << 30

# Each format's extensions. They pick the files to try; the content picks the decoder.
FORMATS = {
    "jpeg": "jpg jpeg jpe jfif jif mpo",
    "png": "png apng",
    "webp": "webp",
    "avif": "avif avifs",
    "heic": "heic heif heics heifs hif",
    "tiff": "tif tiff",
    "gif": "gif",
    "bmp": "bmp",
    "raw": "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 "
    "srf srw",
}
# Pillow has many more, some of which run other programs.
_DECODERS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
_ALIASES = {"mpo": "jpeg", "heif": "heic"}

pillow_heif.register_heif_opener(depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # its default refuses a phone's 200 megapixels
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we refuse those


@functools.cache
def readable_extensions() -> frozenset[str]:
    """In lower case, without the dot."""
    names = [name for name in FORMATS if name != "raw" or importlib.util.find_spec("rawpy")]
    return frozenset(extension for name in names for extension in FORMATS[name].split())


def format_of(image: Image.Image) -> str:
    """Our name for the format that an image was read from; empty if it was made in memory."""
    name = (image.format or "").lower()
    return _ALIASES.get(name, name)


def open_image(file: IO[bytes]) -> Image.Image:
    """Read a file's header, leaving its pixels for later."""
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise UnreadableImageError("the file is empty")
    if size > MAX_FILE_SIZE:
        raise UnreadableImageError(f"the file is over the limit of {MAX_FILE_SIZE >> 30} GiB")
    if raw.is_raw(file) and (preview := raw.open_preview(file)):
        return preview
    try:
        return Image.open(file, formats=_DECODERS)
    except UnidentifiedImageError:
        raise UnreadableImageError(
            "not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, GIF or BMP picture, or its header is damaged"
        ) from None
    except Image.DecompressionBombError:
        raise UnreadableImageError(_over_limit("the picture", MAX_PIXELS)) from None


def check_size(width: int, height: int, max_pixels: int) -> None:
    """Refuse a picture by its dimensions, before any memory is spent on it."""
    if width * height == 0:
        raise UnreadableImageError("the picture has no pixels")
    if width * height > max_pixels:
        raise UnreadableImageError(_over_limit(f"{width}x{height}", max_pixels))
    if max(width, height) > MAX_SIDE:
        raise UnreadableImageError(
            f"{width}x{height} is over the limit of {MAX_SIDE:,} pixels a side: use a smaller copy"
        )


def _over_limit(what: str, max_pixels: int) -> str:
    return f"{what} is over the limit of {max_pixels / 1e6:g} megapixels: use a smaller copy"
