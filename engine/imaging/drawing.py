"""Pictures of regions, and of what matched what."""

import colorsys
import os
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from engine.arrays import Floats, Labels, Pixels
from engine.errors import BadRequestError
from engine.imaging.label_maps import resample
from engine.search.answer import Box, Result

_HEIGHT, _WIDEST, _GAP, _CAPTION = 384, 1024, 12, 28
_TINT = 0.45
_SHADE = 0.3  # how bright a region that matched nothing stays


def overlay(pixels: Pixels, labels: Labels) -> Pixels:
    """A picture with each region tinted, outlined and numbered."""
    labels = _smoothed(labels, *pixels.shape[:2])
    return _painted(pixels, labels, _hues(labels.max() + 1), np.ones(labels.max() + 1, bool))


def side_by_side(query: Pixels, found: Pixels, result: Result) -> Pixels:
    """The query beside an explained result. Partners share a tint, and a box frames the part."""
    if not result.explanation:
        raise BadRequestError("only explained results can be drawn: search with explain=True")
    query_labels = result.explanation.query_outline.array()
    found_labels = result.explanation.result_outline.array()
    flow = np.zeros((256, 256))
    for pair in result.explanation.pairs:
        flow[pair.query, pair.result] = pair.flow
    # A result's region takes the tint of the query region that sent it most.
    sides = [
        (query, query_labels, _hues(256), flow.sum(axis=1) > 0),
        (found, found_labels, _hues(256)[flow.argmax(axis=0)], flow.sum(axis=0) > 0),
    ]
    panels = []
    for pixels, labels, hues, matched in sides:
        pixels = _fitted(pixels)
        panels.append(_painted(pixels, _smoothed(labels, *pixels.shape[:2]), hues, matched))
    if result.box:
        panels[1] = _framed(panels[1], result.box, result.width)
    canvas = Image.new(
        "RGB", (sum(it.shape[1] for it in panels) + _GAP, _HEIGHT + _CAPTION), "white"
    )
    canvas.paste(Image.fromarray(panels[0]), (0, _CAPTION))
    canvas.paste(Image.fromarray(panels[1]), (panels[0].shape[1] + _GAP, _CAPTION))
    name = ascii(os.path.basename(result.path))[1:-1]  # the built-in font has few letters
    caption = f"distance {result.distance:.4f}    id {result.id}    {name}"
    ImageDraw.Draw(canvas).text((4, 4), caption, "black", font_size=16)
    return np.array(canvas)


def stacked(pictures: Sequence[Pixels]) -> Pixels:
    """Pictures one under the other, on white."""
    if not pictures:
        raise BadRequestError("there is no result to draw")
    width = max(picture.shape[1] for picture in pictures)
    rows = [
        np.pad(picture, ((_GAP, 0), (0, width - picture.shape[1]), (0, 0)), constant_values=255)
        for picture in pictures
    ]
    return np.vstack(rows)[_GAP:]


def _hues(count: int) -> Floats:
    """Steps of the golden angle keep any few colours apart."""
    hues = [colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.8, 255) for number in range(count)]
    return np.array(hues, np.float32)


def _fitted(pixels: Pixels) -> Pixels:
    height, width = pixels.shape[:2]
    scale = min(_HEIGHT / height, _WIDEST / width)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def _smoothed(labels: Labels, height: int, width: int) -> Labels:
    """Enlarge a map without steps: each pixel joins the region whose blurred mask is strongest."""
    enlarged, strongest = resample(labels, height, width), np.zeros((height, width), np.uint8)
    for label in np.unique(labels):
        mask = Image.fromarray((labels == label) * np.uint8(255))
        strength = np.asarray(mask.resize((width, height), Image.Resampling.BILINEAR))
        enlarged[strength > strongest] = label
        strongest = np.maximum(strongest, strength)
    return enlarged


def _painted(pixels: Pixels, labels: Labels, hues: Floats, matched: np.ndarray) -> Pixels:
    lit = matched[labels][..., None]
    painted = np.where(lit, (1 - _TINT) * pixels + _TINT * hues[labels], _SHADE * pixels)
    painted[1:][labels[1:] != labels[:-1]] = 255
    painted[:, 1:][labels[:, 1:] != labels[:, :-1]] = 255
    return _numbered(painted.astype(np.uint8), labels, matched)


def _numbered(pixels: Pixels, labels: Labels, wanted: np.ndarray) -> Pixels:
    """Write each region's number where it is thickest, if there is room."""
    from scipy import ndimage  # slow to import, and no search needs it

    inner = ndimage.minimum_filter(labels, 3) == ndimage.maximum_filter(labels, 3)
    depth = ndimage.distance_transform_edt(np.pad(inner, 1))[1:-1, 1:-1]
    numbers = [number for number in np.unique(labels).tolist() if wanted[number]]
    image = Image.fromarray(pixels)
    pen, size = ImageDraw.Draw(image), max(12, max(labels.shape) // 40)
    for number, (y, x) in zip(
        numbers, ndimage.maximum_position(depth, labels, numbers), strict=True
    ):
        if depth[y, x] >= 2:
            pen.text(
                (x, y), str(number), anchor="mm", font_size=size, stroke_width=2, stroke_fill=0
            )
    return np.array(image)


def _framed(pixels: Pixels, box: Box, full_width: int) -> Pixels:
    x, y, width, height = (side * pixels.shape[1] / full_width for side in box)
    image = Image.fromarray(pixels)
    corners = x, y, x + max(width - 1, 0), y + max(height - 1, 0)
    ImageDraw.Draw(image).rectangle(corners, outline="yellow", width=3)
    return np.array(image)
