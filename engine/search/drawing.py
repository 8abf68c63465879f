"""Pictures of regions, and of what matched what."""

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from engine.arrays import Floats, Labels, Pixels
from engine.outline import resample
from engine.search.answer import Box, Result

_HEIGHT, _WIDEST, _GAP = 384, 1024, 12
_TINT = 0.45
_SHADE = 0.3  # how bright a region that matched nothing stays


def overlay(pixels: Pixels, labels: Labels) -> Pixels:
    """A picture with each region tinted and outlined."""
    labels = _smoothed(labels, *pixels.shape[:2])
    return _painted(pixels, labels, _hues(labels.max() + 1), np.ones(labels.max() + 1, bool))


def side_by_side(query: Pixels, found: Pixels, result: Result) -> Pixels:
    """The query beside an explained result. Partners share a tint, and a box frames the part."""
    assert result.explanation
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
    canvas = Image.new("RGB", (sum(it.shape[1] for it in panels) + _GAP, _HEIGHT), "white")
    canvas.paste(Image.fromarray(panels[0]))
    canvas.paste(Image.fromarray(panels[1]), (panels[0].shape[1] + _GAP, 0))
    return np.array(canvas)


def stacked(pictures: Sequence[Pixels]) -> Pixels:
    """Pictures one under the other, on white."""
    width = max((picture.shape[1] for picture in pictures), default=1)
    rows = [
        np.pad(picture, ((_GAP, 0), (0, width - picture.shape[1]), (0, 0)), constant_values=255)
        for picture in pictures
    ]
    return np.vstack(rows)[_GAP:] if rows else np.full((1, 1, 3), 255, np.uint8)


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
    return painted.astype(np.uint8)


def _framed(pixels: Pixels, box: Box, full_width: int) -> Pixels:
    x, y, width, height = (side * pixels.shape[1] / full_width for side in box)
    image = Image.fromarray(pixels)
    corners = x, y, x + max(width - 1, 0), y + max(height - 1, 0)
    ImageDraw.Draw(image).rectangle(corners, outline="yellow", width=3)
    return np.array(image)
