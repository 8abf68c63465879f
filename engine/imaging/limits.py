"""How large a picture may be, and how many large ones may be in memory at once."""

import contextlib
import contextvars
import threading
import types
from collections.abc import Iterator

from PIL import Image

from engine.errors import UnreadableImageError

MAX_PIXELS = 300_000_000
MAX_AVIF_PIXELS = 16384**2  # libavif reads no more
MAX_SIDE = 1_000_000
MAX_FILE_SIZE = 2 << 30
LARGE_PICTURE = 25_000_000  # pixels; smaller ones need no place in a budget


class PixelBudget:
    """Keeps the large pictures that are in memory at once to the size of the largest allowed."""

    def __init__(self) -> None:
        self._held: dict[object, int] = {}
        self._changed = threading.Condition()

    def hold(self, holder: object, pixels: int) -> None:
        """Give up what was held, then wait for room."""
        with self._changed:
            if self._held.pop(holder, None):
                self._changed.notify_all()
            if pixels > LARGE_PICTURE:
                self._changed.wait_for(lambda: sum(self._held.values()) + pixels <= MAX_PIXELS)
                self._held[holder] = pixels


def check_size(width: int, height: int, max_pixels: int = MAX_PIXELS) -> None:
    """Refuse a picture by its dimensions, before any memory is spent on it."""
    if width * height == 0:
        raise UnreadableImageError("the picture has no pixels")
    if width * height > max_pixels:
        limit = f"{max_pixels / 1e6:.3g} megapixels"
    elif max(width, height) > MAX_SIDE:
        limit = f"{MAX_SIDE:,} pixels a side"
    else:
        return
    raise UnreadableImageError(f"{width}x{height} is over the limit of {limit}: use a smaller copy")


# Pillow's own limit refuses a phone's 200 megapixels. It is one setting for the whole program,
# which is not ours to change, so ours takes its place only in the thread and block that decode.
_decoding = contextvars.ContextVar("decoding", default=False)
_pillows_check = Image._decompression_bomb_check


@contextlib.contextmanager
def our_pixel_limit() -> Iterator[None]:
    token = _decoding.set(True)
    try:
        yield
    finally:
        _decoding.reset(token)


def _check(size: tuple[int, int], *arguments: bool, **options: bool) -> None:
    if not _decoding.get():
        _pillows_check(size, *arguments, **options)
    elif all(size):
        check_size(*size)


Image._decompression_bomb_check = _check


def lift_avif_limit(image: Image.Image) -> Image.Image:
    """The AVIF plug-in reads Pillow's setting itself, and allows half of it."""
    if image.format == "AVIF":
        decoder = image._decoder  # type: ignore[attr-defined]
        image._decoder = types.SimpleNamespace(  # type: ignore[attr-defined]
            get_frame=lambda frame, _: decoder.get_frame(frame, MAX_PIXELS)
        )
    return image
