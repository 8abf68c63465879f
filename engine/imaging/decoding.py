"""Decoding: reduce first, so that colour and orientation are put right on few pixels."""

import functools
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
from engine.imaging.formats import UnknownFormatError, format_of, open_image
from engine.imaging.limits import MAX_PIXELS, PixelBudget, check_size, our_pixel_limit
from engine.imaging.repairs import repaired
from engine.imaging.resizing import WORKING_SIZE, capped

_BULKY = 16_000_000  # pixels
_budget = PixelBudget()  # of this process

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
    note: str = ""  # what was wrong with a file that could still be read


def decode(
    source: ImageSource,
    long_side: int = WORKING_SIZE,
    *,
    max_pixels: int = MAX_PIXELS,
    reserve: Callable[[int], object] | None = None,
) -> Picture:
    """Decode a picture, or its first frame, to upright sRGB.

    Parameters
    ----------
    source
        A path, a file's content, an open file, a Pillow image, or an array (height, width[, 1-4]).
    long_side
        The picture is reduced to this many pixels, but never enlarged.
    max_pixels
        A larger original is refused from its header.
    reserve
        Is told how many pixels are about to be held in memory, and may wait for room. By default
        the threads of a process share one `PixelBudget`.

    Examples
    --------
    >>> decode(np.zeros((600, 800, 3), np.uint8), 100).pixels.shape
    (75, 100, 3)
    """
    if isinstance(source, str | os.PathLike):
        try:
            with open(source, "rb") as file:
                content = file if file.seekable() else file.read()
                return decode(content, long_side, max_pixels=max_pixels, reserve=reserve)
        except (OSError, ValueError, UnreadableImageError) as error:
            reason = getattr(error, "strerror", None) or error
            raise UnreadableImageError(f"cannot read {os.fsdecode(source)}: {reason}") from None
    holder = object()
    reader = _Reader(long_side, max_pixels, reserve or functools.partial(_budget.hold, holder))
    try:
        with our_pixel_limit():
            return reader.read(source)
    except UnreadableImageError:
        raise
    except MemoryError as error:
        raise UnreadableImageError("there is not enough memory to decode it") from error
    except Exception as error:  # given a damaged file, decoders raise errors of every kind
        detail = " ".join(str(error).split()) or type(error).__name__
        raise UnreadableImageError(f"the picture is damaged or cut short ({detail})") from error
    finally:
        _budget.hold(holder, 0)


def encode_jpeg(pixels: Pixels, quality: int = 80) -> bytes:
    """A JPEG that carries no metadata."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


@dataclass(frozen=True)
class _Reader:
    long_side: int
    max_pixels: int
    reserve: Callable[[int], object]

    def read(self, source: bytes | IO[bytes] | Image.Image | np.ndarray) -> Picture:
        if isinstance(source, Image.Image):
            return self._load(source, may_draft=False)  # the caller's own is left as it is
        if isinstance(source, np.ndarray):
            return self._load(_from_array(source))
        if isinstance(source, bytes | bytearray | memoryview):
            return self._read_file(io.BytesIO(source))
        if hasattr(source, "seek"):
            return self._read_file(source)
        raise UnreadableImageError(
            f"a picture is a path, bytes, a Pillow image or an array, not {type(source).__name__}"
        )

    def _read_file(self, file: IO[bytes]) -> Picture:
        try:
            return self._load(open_image(file, self._admit))
        except (OSError, ValueError, SyntaxError, UnknownFormatError) as error:
            # Only the file can be repaired, and not the disk that it is on.
            if getattr(error, "errno", None) or not (image := repaired(file, self._admit)):
                raise
        return self._load(image)

    def _admit(self, width: int, height: int) -> None:
        check_size(width, height, self.max_pixels)
        self.reserve(width * height)

    def _load(self, image: Image.Image, may_draft: bool = True) -> Picture:
        size = image.size
        check_size(*size, self.max_pixels)
        draft = may_draft and image.draft(None, capped(size, self.long_side))
        progressive = image.info.get("progressive")  # its coefficients are held at full size
        self.reserve(size[0] * size[1] if progressive else image.width * image.height)
        image.load()
        return _finish(
            image, size if draft else image.size, draft[1] if draft else None, self.long_side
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
    small = colour.to_srgb(small, image.info)
    turn = exif.upright_turn(image)
    if turn is not None:
        small = small.transpose(turn)
    size = image.info.get("full_size", size)
    width, height = size[::-1] if turn in exif.SIDEWAYS else size
    facts = format_of(image), exif.date_taken(image), image.info.get("note", "")
    return Picture(np.array(small), width, height, *facts)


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
