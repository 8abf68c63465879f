"""Which files count as pictures, and how each kind is opened."""

import contextlib
import functools
import importlib.util
import io
import os
import re
import struct
from collections.abc import Callable
from typing import IO, TypeAlias

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from engine.errors import UnreadableImageError
from engine.imaging import colour, raw
from engine.imaging.limits import (
    MAX_AVIF_PIXELS,
    MAX_FILE_SIZE,
    check_size,
    lift_avif_limit,
    our_pixel_limit,
)

# Each format's extensions. They pick the files to try; the content picks the decoder.
FORMATS = {
    "jpeg": "jpg jpeg jpe jfif jif mpo",
    "png": "png apng",
    "webp": "webp",
    "avif": "avif avifs",
    "heic": "heic heif heics heifs hif",
    "jxl": "jxl",
    "jp2": "jp2 j2k j2c jpf jpx",
    "tiff": "tif tiff",
    "gif": "gif",
    "bmp": "bmp",
    "psd": "psd",
    "tga": "tga",
    "ico": "ico",
    "ppm": "ppm pgm pbm pnm",
    "raw": "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 "
    "srf srw",
}
# Pillow has many more, some of which run other programs. TGA has no signature, so it comes last.
_DECODERS = (
    "JPEG",
    "PNG",
    "WEBP",
    "AVIF",
    "TIFF",
    "GIF",
    "BMP",
    "JPEG2000",
    "PSD",
    "PPM",
    "ICO",
    "TGA",
)
_ALIASES = {"mpo": "jpeg", "heif": "heic", "jpeg2000": "jp2"}
_HEAD = 1 << 16  # bytes in which a file declares its size and colours
_JXL_STREAM, _JXL_CONTAINER = b"\xff\x0a", b"\0\0\0\x0cJXL "
_JXL_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_FLOATING_POINT = 3  # TIFF's sample format

Admit: TypeAlias = Callable[[int, int], object]  # told a width and height; may refuse them, or wait


class UnknownFormatError(UnreadableImageError):
    """No decoder accepts the file's header."""


@functools.cache
def readable_extensions() -> frozenset[str]:
    """In lower case, without the dot."""
    names = [name for name in FORMATS if name != "raw" or importlib.util.find_spec("rawpy")]
    return frozenset(extension for name in names for extension in FORMATS[name].split())


def format_of(image: Image.Image) -> str:
    """Our name for the format that an image was read from; empty if it was made in memory."""
    name = (image.format or "").lower()
    return _ALIASES.get(name, name)


def open_image(file: IO[bytes], admit: Admit = check_size) -> Image.Image:
    """Read a file's header, leaving its pixels for later.

    Some decoders cannot wait, so `admit` is asked before they start.
    """
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise UnreadableImageError("the file is empty")
    if size > MAX_FILE_SIZE:
        raise UnreadableImageError(f"the file is over the limit of {MAX_FILE_SIZE >> 30} GiB")
    file.seek(0)
    head, tags = file.read(_HEAD), _tiff_tags(file)
    if raw.is_raw(head, tags) and (preview := raw.open_preview(file)):
        return preview
    file.seek(0)
    try:
        with our_pixel_limit():
            image = _opened(file, head, tags, admit)
    except (UnidentifiedImageError, SyntaxError):
        raise UnknownFormatError(
            "not a JPEG, PNG or other picture that can be read, or its header is damaged"
        ) from None
    if image.format in ("AVIF", "PNG") and (declared := colour.declared_in(head)):
        image.info["nclx_profile"] = declared  # as pillow-heif has it
    return lift_avif_limit(image)


def _opened(
    file: IO[bytes], head: bytes, tags: TiffImagePlugin.ImageFileDirectory_v2 | None, admit: Admit
) -> Image.Image:
    if head[4:8] == b"ftyp":
        if b"avi" not in head[8 : int.from_bytes(head[:4])]:
            from pillow_heif import HeifImageFile  # registering it would change the host's Pillow

            return HeifImageFile(file)
        for size in re.findall(rb"\x14ispe\0{4}(.{8})", head, re.DOTALL):
            check_size(int.from_bytes(size[:4]), int.from_bytes(size[4:]), MAX_AVIF_PIXELS)
    if head.startswith((_JXL_STREAM, _JXL_CONTAINER)):
        admit(*_jxl_size(file))
        return _jxl(file)
    if tags and _FLOATING_POINT in tags.get(ExifTags.Base.SampleFormat, ()):
        admit(tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength])
        return _float_tiff(file, tags)
    return Image.open(file, formats=_DECODERS)


def _tiff_tags(file: IO[bytes]) -> TiffImagePlugin.ImageFileDirectory_v2 | None:
    """The first page's, if the file is built as a TIFF is."""
    file.seek(0)
    header = file.read(16)
    try:
        tags = TiffImagePlugin.ImageFileDirectory_v2(header if header[2:3] == b"+" else header[:8])
    except (SyntaxError, struct.error):
        return None
    file.seek(tags.next)
    tags.load(file)
    return tags


def _float_tiff(file: IO[bytes], tags: TiffImagePlugin.ImageFileDirectory_v2) -> Image.Image:
    """Pillow reads only grey ones, OpenCV no half floats or planes, and tifffile no LZW."""
    file.seek(0)
    exif = Image.Exif()
    with contextlib.suppress(struct.error):  # Pillow cannot do this for a BigTIFF
        exif.load_from_fp(file)
    file.seek(0)
    if (
        tags[ExifTags.Base.BitsPerSample][0] >= 32
        and tags.get(ExifTags.Base.PlanarConfiguration) != 2
    ):
        import cv2

        values = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        if values is None:
            raise OSError("its floating-point samples cannot be decoded")
        pixels = colour.eight_bits(values)
        pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.ndim == 3 else pixels
        exif.pop(ExifTags.Base.Orientation, None)  # OpenCV has applied it
    else:
        import tifffile

        with tifffile.TiffFile(file) as tiff:
            page = tiff.pages.first
            pixels = colour.eight_bits(page.asarray())
            pixels = np.moveaxis(pixels, 0, -1) if page.axes[0] == "S" else pixels
    image = Image.fromarray(pixels)
    image.format, image.info["icc_profile"] = "TIFF", tags.get(ExifTags.Base.InterColorProfile)
    image.getexif = lambda: exif  # type: ignore[method-assign]
    return image


def _jxl(file: IO[bytes]) -> Image.Image:
    """Through the plug-in's decoder, since its class of image does not work with Pillow 13."""
    from pillow_jxl import Decoder

    file.seek(0)
    was_jpeg, header, content, profile, boxes = Decoder(num_threads=0)(file.read())
    image: Image.Image
    if was_jpeg:
        image = Image.open(io.BytesIO(content), formats=["JPEG"])
    else:
        mode = header.mode.replace("F;16", "F")
        image = Image.frombytes(mode, (header.width, header.height), content)
        image.info["icc_profile"] = bytes(profile)
        for box in boxes:
            if box.box_type == b"Exif":
                image.info["exif"] = bytes(box.data)
                with contextlib.suppress(Exception):  # damaged metadata never costs the picture
                    del image.getexif()[ExifTags.Base.Orientation]  # the decoder has applied it
    image.format = "JXL"
    return image


def _jxl_size(file: IO[bytes]) -> tuple[int, int]:
    """The width and height in a JPEG XL's size header, which the decoder tells only afterwards."""
    start = 0
    while True:
        file.seek(start)
        box = file.read(32)
        length, kind = struct.unpack(">I4s", box[:8])
        length, skip = (int.from_bytes(box[8:16]), 16) if length == 1 else (length, 8)
        if box.startswith(_JXL_STREAM) or kind in (b"jxlc", b"jxlp"):
            skip = 0 if box.startswith(_JXL_STREAM) else skip + 4 * (kind == b"jxlp")
            bits = int.from_bytes(box[skip + len(_JXL_STREAM) :], "little")
            break
        start += max(length, skip)

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if small else take((9, 13, 18, 30)[take(2)]) + 1

    small = take(1)
    height, ratio = side(), take(3)
    across, down = _JXL_RATIOS[ratio - 1]
    return height * across // down if ratio else side(), height
