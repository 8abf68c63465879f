"""Pictures of regions, and of what matched what."""

import colorsys
import os
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from engine.arrays import Floats, Labels, Pixels
from engine.errors import BadRequestError
from engine.imaging.label_maps import resample
from engine.search.answer import Box, Explanation, Result

_HEIGHT, _WIDEST, _GAP, _CAPTION = 384, 1024, 12, 28
_TINT = 0.45
_OUTLINE = (0, 230, 118)
_SHADE = 0.3  # how bright a region that matched nothing stays


def overlay(pixels: Pixels, labels: Labels) -> Pixels:
    """A picture with each region tinted, outlined and numbered."""
    labels = _smoothed(labels, *pixels.shape[:2])
    return _painted(pixels, labels, _hues(labels.max() + 1), np.ones(labels.max() + 1, bool))


def side_by_side(
    query: Pixels | None, found: Pixels, result: Result, box: Box | None = None
) -> Pixels:
    """Why a result matched, under a caption.

    A verified one is outlined, and shown again aligned with the query's `box`, which is in pixels
    of `query`. Of any other, the regions that met share a tint. Words have a soft light on them.
    """
    found = _fitted(found)
    scale = found.shape[1] / result.width
    if query is None:
        panels = [_lit(found, np.multiply(result.boxes, scale)) if result.boxes else found]
    elif result.match:
        x, y, width, height = box or (0, 0, query.shape[1], query.shape[0])
        sought = _fitted(query[y : y + max(height, 1), x : x + max(width, 1)])
        corners = np.multiply(result.match.corners, scale).astype(np.float32)
        panels = [sought, _outlined(found, corners), _aligned(found, corners, sought.shape)]
    elif result.explanation:
        panels = _partners(_fitted(query), found, result.explanation)
    else:
        raise BadRequestError("only explained results can be drawn: search with explain=True")

    proof = f"verified by {result.match.points} points    " if result.match else ""
    name = ascii(result.key or os.path.basename(result.path))[1:-1]  # the font has few letters
    caption = f"{proof}distance {result.distance:.4f}    id {result.id}    {name}"
    lefts = np.cumsum([0, *(panel.shape[1] + _GAP for panel in panels)]).tolist()
    canvas = Image.new("RGB", (max(lefts[-1] - _GAP, _HEIGHT), _HEIGHT + _CAPTION), "white")
    for panel, left in zip(panels, lefts, strict=False):
        canvas.paste(Image.fromarray(panel), (left, _CAPTION))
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


def _partners(query: Pixels, found: Pixels, explanation: Explanation) -> list[Pixels]:
    """A result's region takes the tint of the query's region that sent it most."""
    flow = np.zeros((256, 256))
    for pair in explanation.pairs:
        flow[pair.query, pair.result] = pair.flow
    sides = [
        (query, explanation.query_outline, _hues(256), flow.sum(axis=1) > 0),
        (found, explanation.result_outline, _hues(256)[flow.argmax(axis=0)], flow.sum(axis=0) > 0),
    ]
    return [
        _painted(pixels, _smoothed(outline.array(), *pixels.shape[:2]), hues, matched)
        for pixels, outline, hues, matched in sides
    ]


def _outlined(pixels: Pixels, corners: Floats) -> Pixels:
    """An edge that lies beyond the picture is drawn along its border."""
    inside = Image.new("L", pixels.shape[1::-1])
    ImageDraw.Draw(inside).polygon(corners.ravel().tolist(), 255)
    core = ImageOps.expand(inside, 3).filter(ImageFilter.MinFilter(7))
    edge = np.asarray(inside) > np.asarray(core)[3:-3, 3:-3]
    return np.where(edge[..., None], _OUTLINE, pixels).astype(np.uint8)


def _aligned(pixels: Pixels, corners: Floats, shape: tuple[int, ...]) -> Pixels:
    import cv2

    height, width = shape[:2]
    frame = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    mapping = cv2.getPerspectiveTransform(corners, frame)
    return np.asarray(cv2.warpPerspective(pixels, mapping, (width, height), borderValue=(224,) * 3))


def _lit(pixels: Pixels, boxes: np.ndarray) -> Pixels:
    """With no edge, since the place is only an estimate."""
    light = Image.new("L", pixels.shape[1::-1], round(255 * _SHADE))
    for box in boxes:
        ImageDraw.Draw(light).rectangle([*box[:2], *(box[:2] + box[2:])], 255)
    return (
        pixels * (np.asarray(light.filter(ImageFilter.GaussianBlur(8)))[..., None] / 255)
    ).astype(np.uint8)
