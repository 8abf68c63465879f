"""What a picture's file holds besides the pixels of its first frame."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

from PIL import ExifTags, Image, JpegImagePlugin

from engine.imaging.exif import upright_turn
from engine.imaging.formats import format_of, open_image

_Tag = ExifTags.Base
# The tags that tell two frames of a burst or a bracket apart, if they share a second.
_EXPOSURE_TAGS = (
    _Tag.SubsecTimeOriginal,
    _Tag.ExposureTime,
    _Tag.FNumber,
    _Tag.ISOSpeedRatings,
    _Tag.ExposureBiasValue,
    _Tag.BodySerialNumber,
)
# These describe a file's encoding, not its photo.
# fmt: off
_ENCODING_TAGS = frozenset({
    *range(_Tag.NewSubfileType, _Tag.FillOrder + 1), *range(_Tag.StripOffsets, _Tag.PageName),
    *range(_Tag.Predictor, _Tag.SMaxSampleValue + 1), *range(_Tag.JPEGTables, _Tag.XMLPacket),
    _Tag.ResolutionUnit, _Tag.Software, _Tag.ExifOffset, _Tag.GPSInfo, _Tag.ExifVersion,
    _Tag.ExifImageWidth, _Tag.ExifImageHeight, _Tag.ColorSpace, _Tag.ComponentsConfiguration,
    _Tag.FlashPixVersion, _Tag.ExifInteroperabilityOffset, _Tag.InterColorProfile,
})
# fmt: on
_PLAIN_SEGMENTS = (b"JFIF", b"Exif", b"Adobe", b"ICC_PROFILE")
_HEIF_EXTRAS = {b"auxC": "depth", b"tmap": "depth", b"mpvd": "motion", b"moov": "motion"}
_LOSSY = frozenset({"jpeg", "webp", "avif", "heic", "gif", "jxl", "jp2"})


class JpegSettings(NamedTuple):
    """All that is needed to compress another picture as a file was."""

    tables: list[list[int]]
    subsampling: int


class Metadata(NamedTuple):
    format: str
    frames: int  # or pages
    exposure: dict[int, str]
    extras: frozenset[tuple[str, Any]]  # each a kind, such as "metadata", and a value
    provenance: tuple[bool, ...]  # signs that a camera wrote it, the strongest first
    turn: Image.Transpose | None  # from the stored pixels to the upright ones
    jpeg: JpegSettings | None
    lossless: bool
    paletted: bool

    def lacking_in(self, other: "Metadata") -> str:
        """The kinds of thing that this file has and another has not, such as "depth, metadata"."""
        return ", ".join(sorted({kind for kind, _ in self.extras - other.extras}))

    def is_other_exposure(self, other: "Metadata") -> bool:
        return any(other.exposure.get(tag, value) != value for tag, value in self.exposure.items())


def read_metadata(content: bytes) -> Metadata:
    """Read it from the content of a file that is known to decode."""
    file = io.BytesIO(content)
    image = open_image(file)
    start = file.tell()
    tags, name = _exif_tags(image), format_of(image)
    jpeg = None
    if name == "jpeg" and isinstance(image, JpegImagePlugin.JpegImageFile):
        jpeg = JpegSettings(list(image.quantization.values()), JpegImagePlugin.get_sampling(image))
    extras = {("metadata", item) for item in tags.items() if item[0] not in _ENCODING_TAGS}
    extras.update(_extras(image, content, start))
    return Metadata(
        format=name,
        frames=1 if name in ("jpeg", "raw", "psd") else getattr(image, "n_frames", 1),
        exposure={tag: tags[tag] for tag in _EXPOSURE_TAGS if tag in tags},
        extras=frozenset(extras),
        provenance=_provenance(image, tags),
        turn=upright_turn(image),
        jpeg=jpeg,
        lossless=name not in _LOSSY and image.mode != "P",
        paletted=image.mode == "P",
    )


def _exif_tags(image: Image.Image) -> dict[Any, str]:
    try:
        exif = image.getexif()
        places = {("GPS", tag): value for tag, value in exif.get_ifd(ExifTags.IFD.GPSInfo).items()}
        tags: dict[Any, Any] = {**exif, **exif.get_ifd(ExifTags.IFD.Exif), **places}
    except Exception:  # what cannot be read may still be worth keeping
        return {"damaged": str(image.info.get("exif"))}
    return {tag: str(value).strip("\0 ") for tag, value in tags.items()}


def _provenance(image: Image.Image, tags: dict[Any, str]) -> tuple[bool, ...]:
    """Editors keep the camera's name, but seldom its own notes, its size or its format."""
    if _Tag.Model not in tags and _Tag.DateTimeOriginal not in tags:
        return ()
    stated = {tags.get(_Tag.ExifImageWidth), tags.get(_Tag.ExifImageHeight)}
    own_size = stated == {None} or stated == set(map(str, image.size))
    return own_size, _Tag.MakerNote in tags, format_of(image) == "heic"


def _extras(image: Image.Image, content: bytes, start: int) -> Iterator[tuple[str, Any]]:
    """`start` is where the header ends."""
    name, info = format_of(image), image.info
    for key, value in (info | getattr(image, "text", {})).items():
        if key in ("xmp", "comment") or (name == "png" and isinstance(value, str)):
            yield from [("metadata", value)] if value and key != "Software" else []
    if (profile := info.get("icc_profile")) and b"sRGB" not in profile.replace(b"\0", b""):
        yield "a colour profile", profile
    if _is_deep(image, content):
        yield "more than 8 bits", hash(content)
    if image.has_transparency_data:
        alpha = image.convert("RGBA").getchannel("A").tobytes()
        yield from [("transparency", hash(alpha))] if alpha.strip(b"\xff") else []
    if name == "jpeg":
        for _, segment in getattr(image, "applist", ()):
            if not segment.startswith(_PLAIN_SEGMENTS):
                yield "metadata", segment
        # Phones append a clip, a depth map or a gain map to the picture.
        end = content.find(b"\xff\xd9", start)
        if end > 0 and (trailer := content[end + 2 :].strip(b"\0\xff\r\n")):
            yield "motion or depth", hash(trailer)
    elif name in ("heic", "avif"):
        yield from ((kind, hash(content)) for box, kind in _HEIF_EXTRAS.items() if box in content)
    elif name in ("psd", "raw"):
        yield "layers" if name == "psd" else "sensor data", hash(content)


def _is_deep(image: Image.Image, content: bytes) -> bool:
    """Pillow reads most formats at 8 bits, whatever they hold."""
    name, bits = format_of(image), image.info.get("bit_depth", 8)
    if name == "png":
        bits = content[24]
    elif name == "tiff":
        bits = max(getattr(image, "tag_v2", {}).get(_Tag.BitsPerSample, (8,)))
    elif name == "avif":
        with contextlib.suppress(ValueError):
            bits = content[content.index(b"pixi") + 9]
    return bits > 8 or image.mode[0] in "IF"
