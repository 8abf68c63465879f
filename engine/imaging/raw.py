"""Camera RAW files, read through the preview that the camera embedded."""

import io
from typing import IO

from PIL import ExifTags, Image, TiffImagePlugin

from engine.errors import UnreadableImageError

# (offset, bytes) that mark Fujifilm, Olympus, Panasonic, Minolta and Canon files.
_MARKS = (
    (0, (b"FUJIFILM", b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"\0MRM")),
    (4, (b"ftypcrx ",)),
    (6, (b"HEAPCCDR",)),
    (8, (b"CR\2\0",)),
)
_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}
_PREVIEW = 1
_PENTAX_COMPRESSION = 65535


def is_raw(head: bytes, tags: TiffImagePlugin.ImageFileDirectory_v2 | None) -> bool:
    """Tell RAW from TIFF, which most makers build on and Pillow would read as a tiny thumbnail."""
    if any(head.startswith(marks, offset) for offset, marks in _MARKS):
        return True
    return tags is not None and (
        ExifTags.Base.DNGVersion in tags
        or (ExifTags.Base.SubIFDs in tags and tags.get(ExifTags.Base.NewSubfileType) == _PREVIEW)
        or tags.get(ExifTags.Base.Compression) == _PENTAX_COMPRESSION
    )


def open_preview(file: IO[bytes]) -> Image.Image | None:
    """The preview, or a quick development if there is none. None if this is no RAW after all."""
    try:
        import rawpy
    except ImportError:
        raise UnreadableImageError(
            "camera RAW needs an extra: pip install 'lookalike[raw]'"
        ) from None

    file.seek(0)
    try:
        negative = rawpy.imread(io.BytesIO(file.read()))
    except rawpy.LibRawFileUnsupportedError:
        return None
    with negative:
        sizes, taken = negative.sizes, negative.other.timestamp
        image: Image.Image
        try:
            preview = negative.extract_thumb().data
        except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
            preview = negative.postprocess(half_size=True, use_camera_wb=True, user_flip=0)
        if isinstance(preview, bytes):
            image = Image.open(io.BytesIO(preview), formats=["JPEG"])
        else:
            image = Image.fromarray(preview.copy())
    image.getexif().setdefault(ExifTags.Base.Orientation, _ORIENTATION_OF_FLIP.get(sizes.flip, 1))
    # A preview is smaller than the photo, and may have no EXIF.
    long, short = sorted((sizes.width, sizes.height), reverse=True)
    image.info["full_size"] = (long, short) if image.width >= image.height else (short, long)
    if taken and taken.timestamp() > 0:
        image.getexif().setdefault(ExifTags.Base.DateTimeOriginal, taken.isoformat())
    image.format = "RAW"
    return image
