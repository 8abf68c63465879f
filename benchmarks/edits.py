"""The crops and edited copies that searches are scored on."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "mirrored": ImageOps.mirror,
    "turned 90": lambda image: image.rotate(90, expand=True),
    "turned 8": lambda image: image.rotate(8, Image.Resampling.BILINEAR),
    "bordered": lambda image: ImageOps.expand(image, max(image.size) // 12, "white"),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.35),
    "grey": ImageOps.grayscale,
    "trimmed": lambda image: image.crop((image.width // 5, image.height // 5, *image.size)),
    "half size": lambda image: image.reduce(2),
}


def jpeg(image: Image.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def crops(sources: Sequence[Path], seed: int = 0) -> list[bytes]:
    """A random part of each source: 10-30 % of its area, zoomed 0.8-2x, at JPEG quality 75."""
    random = np.random.default_rng(seed)
    parts = []
    for source in sources:
        image = Image.open(source).convert("RGB")
        size = np.array(image.size) * np.sqrt(random.uniform(0.1, 0.3))
        corner = random.random(2) * (image.size - size)
        width, height = np.rint(size * random.uniform(0.8, 2)).astype(int)
        parts.append(jpeg(image.resize((width, height), box=(*corner, *(corner + size))), 75))
    return parts


def copies(sources: Sequence[Path]) -> list[bytes]:
    """Each source with one of the edits, taken in turn. Half size is saved at quality 25."""
    edited = []
    for number, source in enumerate(sources):
        name, edit = list(EDITS.items())[number % len(EDITS)]
        quality = 25 if name == "half size" else 85
        edited.append(jpeg(edit(Image.open(source).convert("RGB")), quality))
    return edited
