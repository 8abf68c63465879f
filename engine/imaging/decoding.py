"""Decoding: reduce first, so that colour and orientation are put right on few pixels."""

import io
import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import IO, TypeAlias

import numpy as np
from PIL import Image

from engine.arrays import Pixels
from engine.errors import UnreadableImageError
from engine.imaging import colour, exif
from engine.imaging.formats import MAX_PIXELS, check_size, format_of, open_image
from engine.imaging.resizing import WORKING_SIZE, capped

_BULKY = 16_000_000  # pixels

ImageSource: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | np.ndarray
_Box: TypeAlias = tuple[int, int, float, float]


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded picture: reduced pixels, and facts about the original."""

    pixels: Pixels
    width: int  # of the full upright image
    height: int
    format: str  # empty for pixels that came from no file
    taken: datetime | None


def decode(
    source: ImageSource,
    long_side: int = WORKING_SIZE,
    *,
    max_pixels: int = MAX_PIXELS,
    reserve: Callable[[int], object] = lambda pixels: None,
) -> Picture:
    """Decode a picture, or its first frame, reduced to `long_side` but never enlarged.

    `bytes` are a file's content, not its name. `reserve` is told how many pixels are about to be
    held in memory, and may wait until there is room for them.
    """
    if isinstance(source, str | os.PathLike):
        try:
            with open(source, "rb") as file:
                content = file if file.seekable() else file.read()
                return decode(content, long_side, max_pixels=max_pixels, reserve=reserve)
        except (OSError, ValueError, UnreadableImageError) as error:
            reason = getattr(error, "strerror", None) or error
            raise UnreadableImageError(f"cannot read {os.fsdecode(source)}: {reason}") from None
    try:
        image = _open(source)
        size = image.size
        check_size(*size, max_pixels)
        # The caller's own image is left as it is.
        draft = image is not source and image.draft(None, capped(size, long_side))
        progressive = image.info.get("progressive")  # its coefficients are held at full size
        reserve(size[0] * size[1] if progressive else image.width * image.height)
        image.load()
        return _finish(image, size if draft else image.size, draft[1] if draft else None, long_side)
    except UnreadableImageError:
        raise
    except MemoryError as error:
        raise UnreadableImageError("there is not enough memory to decode it") from error
    except Exception as error:  # given a damaged file, decoders raise errors of every kind
        detail = " ".join(str(error).split()) or type(error).__name__
        raise UnreadableImageError(f"the picture is damaged or cut short ({detail})") from error


def encode_jpeg(pixels: Pixels, quality: int = 80) -> bytes:
    """A JPEG that carries no metadata."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def _open(source: bytes | IO[bytes] | Image.Image | np.ndarray) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return open_image(io.BytesIO(source))
    if hasattr(source, "seek"):
        return open_image(source)
    raise UnreadableImageError(
        f"a picture is a path, bytes, a Pillow image or an array, not {type(source).__name__}"
    )


def _from_array(array: np.ndarray) -> Image.Image:
    """Follow scikit-image: floats run from 0 to 1, and 16-bit values to 65535."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.size == 0 or array.ndim < 2 or array.shape[2:] not in ((), (2,), (3,), (4,)):
        raise UnreadableImageError(
            f"an array of shape {array.shape} is no picture: pass (height, width, 3)"
        )
    if array.dtype != np.uint8:
        white = 1 if array.dtype.kind in "bf" else 65535 if array.dtype == np.uint16 else 255
        if (
            array.dtype.kind not in "biuf"
            or not -0.01 <= array.min() <= array.max() <= white + 0.01
        ):
            raise UnreadableImageError(
                f"an array of {array.dtype} must hold values from 0 to {white}: scale it to uint8"
            )
        array = np.rint(array * (255 / white)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(array)


def _finish(
    image: Image.Image,
    size: tuple[int, int],
    box: _Box | None,
    long_side: int,
) -> Picture:
    """Turn a loaded image, of which `box` shows an original of `size`, into a picture."""
    target = capped(size, long_side)
    small, box = _shrunk(image, target) if _is_bulky(image) else (colour.resizable(image), box)
    if small.size != target:
        small = small.resize(target, Image.Resampling.BICUBIC, box, reducing_gap=3)
    small = colour.to_srgb(small, image.info.get("icc_profile"))
    turn = exif.upright_turn(image)
    if turn is not None:
        small = small.transpose(turn)
    width, height = size[::-1] if turn in exif.SIDEWAYS else size
    return Picture(np.array(small), width, height, format_of(image), exif.date_taken(image))


def _is_bulky(image: Image.Image) -> bool:
    """Whether resizing would first make a large copy, to expand a palette or to weigh by alpha."""
    needs_copy = image.mode in ("1", "P") or image.has_transparency_data
    return needs_copy and not colour.is_deep(image) and image.width * image.height > _BULKY


def _shrunk(image: Image.Image, target: tuple[int, int]) -> tuple[Image.Image, _Box]:
    """Average whole blocks of pixels, a strip at a time. Also gives the box that they fill."""
    factor = max(1, max(image.size) // (3 * max(target)))
    strips = [
        colour.resizable(image.crop((0, top, image.width, bottom))).reduce(factor)
        for top, bottom in itertools.pairwise([*range(0, image.height, 8 * factor), image.height])
    ]
    small = Image.fromarray(np.vstack([np.asarray(strip) for strip in strips]))
    return small, (0, 0, image.width / factor, image.height / factor)
