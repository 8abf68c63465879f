"""The crops and edited copies that searches are scored on."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from engine.arrays import Doubles

_WORDS = ["when", "you", "finally", "see", "the", "best", "view", "of", "Monday", "again", "look"]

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


class Edited(NamedTuple):
    """An edited picture, and the map (3, 3) from the source's pixels to its own."""

    image: Image.Image
    placement: Doubles


def _placement(zoom: float, x: float, y: float) -> Doubles:
    return np.array([[zoom, 0, x], [0, zoom, y], [0, 0, 1]])


def _words(random: np.random.Generator, count: int) -> str:
    return " ".join(random.choice(_WORDS, count))


def screenshot(image: Image.Image, random: np.random.Generator) -> Edited:
    """A post on a phone: the same bars and buttons every time, around other text."""
    screen = Image.new("RGB", (585, 1266), "white")
    draw, font = ImageDraw.Draw(screen), ImageFont.load_default(26)
    draw.rectangle((0, 0, 585, 130), "#24507a")
    draw.text((20, 12), "10:24" + " " * 48 + "5G 87%\n\n<  Pictures of the day", "white", font)
    draw.rectangle((0, 1170, 585, 1266), "#e4e4e4")
    for number, label in enumerate(["Home", "Search", "Post", "Inbox", "You"]):
        draw.regular_polygon((62 + 115 * number, 1200, 20), 3 + number, fill="#333")
        draw.text((62 + 115 * number, 1243), label, "#333", font, anchor="mm")
    draw.text((20, 150), "\n".join(_words(random, 6) for _ in range(3)), "black", font)
    shown = ImageOps.contain(image, (545, 640))
    screen.paste(shown, (20, 270))
    text = "Like   Reply   Share   Save\n\n" + "\n".join(_words(random, 6) for _ in range(5))
    draw.text((20, 290 + shown.height), text, "black", font)
    return Edited(screen, _placement(shown.width / image.width, 20, 270))


def captioned(image: Image.Image, random: np.random.Generator) -> Edited:
    """A meme: a line on a bar above the picture, and the same large words across its foot."""
    bar, size = image.height // 5, image.width // 11
    meme = ImageOps.expand(image, (0, bar, 0, 0), "white")
    draw = ImageDraw.Draw(meme)
    draw.text((8, bar / 2), _words(random, 5), "black", ImageFont.load_default(size * 0.7), "lm")
    foot, font = (meme.width / 2, meme.height * 0.85), ImageFont.load_default(size)
    draw.text(foot, "EVERY SINGLE TIME", "white", font, "mm", stroke_width=3, stroke_fill="black")
    return Edited(meme, _placement(1, 0, bar))


def filtered(image: Image.Image, random: np.random.Generator) -> Edited:
    """Other tones in each channel, and an agency's mark three times across the picture."""
    curves = 255 * np.linspace(0, 1, 256) ** random.uniform(0.55, 1.7, (3, 1))
    toned = ImageEnhance.Contrast(image.point(curves.astype(int).ravel().tolist())).enhance(1.25)
    mark, font = Image.new("L", image.size), ImageFont.load_default(image.width // 8)
    for height in (0.2, 0.5, 0.8):
        place = image.width / 2, image.height * height
        ImageDraw.Draw(mark).text(place, "stockphoto.com", 130, font, "mm", stroke_width=1)
    toned.paste("white", mask=mark.rotate(15, Image.Resampling.BILINEAR))
    return Edited(toned, np.eye(3))


def framed(image: Image.Image, random: np.random.Generator) -> Edited:
    """The picture in a wide and busy frame, which is always the same."""
    pattern = np.random.default_rng(0).integers(60, 220, (40, 50, 3), np.uint8)
    shown = ImageOps.contain(image, (440, 440))
    size = shown.width + 160, shown.height + 160
    frame = Image.fromarray(pattern).resize(size, Image.Resampling.BICUBIC)
    frame.paste(shown, (80, 80))
    return Edited(frame, _placement(shown.width / image.width, 80, 80))


def _cut(image: Image.Image, random: np.random.Generator, area: float, angle: float) -> Edited:
    size, zoom = np.array(image.size) * np.sqrt(area), random.uniform(0.8, 2)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    room = (image.size - np.abs(turn) @ size).clip(min=0)
    centre = np.array(image.size) / 2 + random.uniform(-0.5, 0.5, 2) * room
    back = np.column_stack([turn / zoom, centre - turn @ size / 2])
    shape = tuple(np.rint(size * zoom).astype(int))
    cut = image.transform(shape, Image.Transform.AFFINE, back.ravel(), Image.Resampling.BICUBIC)
    return Edited(cut, np.linalg.inv(np.vstack([back, [0, 0, 1]])))


def cropped(image: Image.Image, random: np.random.Generator) -> Edited:
    """10-30 % of the area, zoomed 0.8-2x."""
    return _cut(image, random, random.uniform(0.1, 0.3), 0)


def turned_crop(image: Image.Image, random: np.random.Generator) -> Edited:
    """A quarter of the area, at any angle."""
    return _cut(image, random, 0.25, random.uniform(0, 2 * np.pi))


def grey(image: Image.Image, random: np.random.Generator) -> Edited:
    return Edited(ImageOps.grayscale(image), np.eye(3))


def mirrored_crop(image: Image.Image, random: np.random.Generator) -> Edited:
    cut, placement = cropped(image, random)
    return Edited(
        ImageOps.mirror(cut), np.diag([-1, 1, 1]) @ _placement(1, -cut.width, 0) @ placement
    )


def pasted(
    motif: Image.Image, scene: Image.Image, share: float, random: np.random.Generator
) -> Edited:
    """A square motif somewhere in a scene, at a share of its length."""
    side = min(round(share * max(scene.size)), *scene.size)
    x, y = random.integers(np.array(scene.size) - side + 1).tolist()
    scene = scene.copy()
    scene.paste(motif.resize((side, side), Image.Resampling.LANCZOS), (x, y))
    return Edited(scene, _placement(side / motif.width, x, y))
