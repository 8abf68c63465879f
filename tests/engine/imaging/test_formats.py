"""Files from other programs show what their sources say they must."""

import numpy as np
import pytest
from PIL import Image

from engine.imaging import decode, readable_extensions


@pytest.fixture(scope="module")
def shown(shared_data):
    paths = (shared_data / "formats").glob("*/*")
    return {path.name: decode(path) for path in paths if path.suffix[1:] in readable_extensions()}


def small(picture):
    return np.asarray(Image.fromarray(picture.pixels).resize((64, 64), Image.Resampling.BOX), float)


def test_all_of_them_open(shown):
    assert len(shown) == 245


@pytest.mark.parametrize(
    ("prefixes", "count", "tolerance"),
    [
        ("Landscape_", 9, 1),
        ("Portrait_", 9, 1),
        ("pizza-", 8, 1),
        ("checkerboard-", 3, 2),
        ("z0", 4, 0),
        ("rot", 8, 4),
        ("g4_orientation", 2, 1),
        ("flower2.", 2, 3),
        ("transparent.", 3, 4),
        ("iss634.", 2, 1),
        ("star.", 2, 1),
        ("pal8 rgb16 rgb24 rgb32", 5, 16),  # the palette's colours are dithered
        ("pil_sample tiff_strip_cmyk", 4, 5),
        ("16bit.", 2, 0),
        ("L_", 2, 1),
        ("RGB_8", 2, 3),
        ("RGBA_8", 2, 3),
        ("RGB_1", 3, 3),
    ],
)
def test_groups_look_the_same(shown, prefixes, count, tolerance):
    first, *others = (p for name, p in shown.items() if name.startswith(tuple(prefixes.split())))
    assert len(others) == count - 1
    assert max(np.abs(small(first) - small(other)).mean() for other in others) <= tolerance


def test_interlaced_pngs_equal_their_twins(shown):
    names = [name for name in shown if name[:3] == "bas" or name[0] + name[3] in ("si", "sn")]
    interlaced = [name for name in names if name[3] == "i"]
    assert len(interlaced) == 33
    for name in interlaced:
        assert np.array_equal(shown[name].pixels, shown[f"{name[:3]}n{name[4:]}"].pixels)


def test_depths_frames_and_gamuts(shown):
    assert 64 < shown["basn0g16.png"].pixels.mean() < 192
    assert shown["16bit.cropped.tif"].pixels.max() == round(694 / 257)
    assert shown["multipage.tiff"].pixels[0, 0].argmax() == 1
    assert (shown["arrow.heic"].width, shown["arrow.heic"].height) == (3024, 4032)
    assert np.ptp(shown["zPug_3.heic"].pixels, axis=2).mean() < 2
    assert shown["P3-sRGB-red.png"].pixels[:280].std(axis=(0, 1)).max() < 2
