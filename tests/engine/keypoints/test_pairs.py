"""Detection, fitting and verification, on pairs whose true map is known."""

import itertools

import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from benchmarks import edits
from engine.imaging import decode
from engine.keypoints import Keypoints, detect
from engine.keypoints.alignment import Canvas, corners_of, mapped
from engine.keypoints.geometry import fit
from engine.keypoints.points import STORED, to_grey
from engine.keypoints.verification import verify

NAMES = "astronaut", "coffee", "chelsea"
FURNITURE = [edits.screenshot, edits.captioned, edits.filtered, edits.framed]


def photo(name):
    return Image.fromarray(getattr(skimage.data, name)()).resize((480, 360))


def grey(image, quality=80):
    return to_grey(decode(edits.jpeg(image, quality)).pixels)


def proof(first, second):
    guess = fit(detect(first, query=True), Keypoints.unpack(detect(second).pack()))
    return guess and verify(guess, first, second)


def edited(edit, name):
    return edit(photo(name), np.random.default_rng(0))


def test_points_fill_one_page_and_come_back_the_same():
    points = detect(grey(photo("astronaut")))
    again = Keypoints.unpack(points.pack())
    assert len(points) == STORED
    assert len(points.pack()) <= 4072
    assert (again.width, again.height) == (384, 288)
    assert np.array_equal(again.codes, points.codes)
    assert np.array_equal(again.frames, points.frames)


@pytest.mark.parametrize(("x", "y", "sigma"), [(40.3, 61.6, 2), (101, 80.5, 5), (90, 99, 11)])
def test_a_blob_is_found_at_its_place_and_size(x, y, sigma):
    rows, columns = np.mgrid[:200, :200]
    blob = 200 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))
    found = detect(np.rint(blob).astype(np.uint8)).frames[0]
    assert found[:2] == pytest.approx((x, y), abs=0.7)
    assert np.exp(found[2]) == pytest.approx(sigma, rel=0.2)


def test_mirrored_points_are_those_of_the_mirrored_picture():
    pixels = grey(photo("coffee"))[:257, :321]  # sides at which every octave is symmetric
    derived, found = detect(pixels).mirrored, detect(np.ascontiguousarray(pixels[:, ::-1]))
    distances = np.bitwise_count(derived.codes[:, None] ^ found.codes)
    assert np.median(distances.min(axis=1)) == 0
    assert np.median(np.abs(derived.frames - found.frames[distances.argmin(axis=1)]), 0).max() < 1


def test_bold_text_leaves_points_for_a_faint_picture():
    image = photo("chelsea").convert("L").point(lambda value: 64 + value // 2)
    for row in range(0, 120, 14):
        ImageDraw.Draw(image).text((0, row), "small print, again and again; " * 4, 0)
    assert np.mean(detect(grey(image)).frames[:, 1] > 100) > 0.35


@given(st.integers(1, 60), st.integers(1, 384), st.booleans())
def test_noise_of_any_shape_matches_no_other_noise(short, long, upright):
    random = np.random.default_rng(short * long)
    one, other = random.integers(256, size=(2, *(short, long)[:: 1 - 2 * upright]), dtype="u1")
    assert not proof(one, other)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("edit", [*FURNITURE, edits.turned_crop, edits.mirrored_crop, edits.grey])
def test_an_edit_is_proved_and_placed_from_either_side(edit, name):
    image, placement = edited(edit, name)
    source, copy = grey(photo(name)), grey(image)
    truth = np.diag([copy.shape[1] / image.width] * 2 + [1]) @ placement @ np.diag([1.25, 1.25, 1])
    middle = np.array([[0.3, 0.3], [0.7, 0.4], [0.5, 0.7]]) * copy.shape[::-1]
    there = mapped(np.linalg.inv(truth), middle + 0.5) - 0.5
    assert mapped(proof(copy, source).homography, middle) == pytest.approx(there, abs=2)
    assert mapped(proof(source, copy).homography, there) == pytest.approx(middle, abs=2)


def test_a_print_is_proved_in_perspective_under_other_light():
    source, wall = grey(photo("astronaut")), grey(photo("coffee"))
    corners = np.array([[70, 40], [300, 70], [280, 230], [50, 260]], np.float32)
    truth = cv2.getPerspectiveTransform(corners_of(source).astype(np.float32), corners)
    view = cv2.warpPerspective(source, truth, (384, 288), wall, borderMode=cv2.BORDER_TRANSPARENT)
    view = (view * np.linspace(0.3, 1, 384)).astype(np.uint8)
    alignment = proof(source, view)
    assert mapped(alignment.homography, corners_of(source)) == pytest.approx(corners, abs=1.5)
    assert alignment.overlap == pytest.approx((1, cv2.contourArea(corners) / view.size), abs=0.02)


@pytest.mark.parametrize("edit", FURNITURE)
def test_the_same_furniture_around_other_pictures_is_no_match(edit):
    for one, other in itertools.permutations([grey(edited(edit, name).image) for name in NAMES], 2):
        assert not proof(one, other)


def test_a_form_with_other_figures_is_no_match():
    def receipt(amount):
        image = Image.new("RGB", (600, 900), "white")
        text = f"Payment sent\n\nTo: the corner shop\n\nAmount: {amount}\n\nThank you for paying"
        ImageDraw.Draw(image).text((60, 200), text, "black", ImageFont.load_default(44))
        return image

    assert proof(grey(receipt("184.20").reduce(2), 50), grey(receipt("184.20")))
    assert not proof(grey(receipt("937.65")), grey(receipt("184.20")))


def test_a_flat_logo_is_found_in_a_scene():
    logo = Image.new("RGB", (256, 256), "white")
    ImageDraw.Draw(logo).rectangle((10, 70, 246, 186), "green")
    ImageDraw.Draw(logo).text((128, 128), "ACME", "yellow", ImageFont.load_default(76), "mm")
    scene = edits.pasted(logo, photo("coffee"), 0.25, np.random.default_rng(0)).image
    assert proof(grey(logo), grey(scene)).overlap == pytest.approx((1, 1 / 12), abs=0.01)


def test_flat_blurred_and_repetitive_pictures_are_no_match():
    y, x = np.mgrid[:300, :380]
    kinds = [
        [np.uint8(60 + 150 * ((x // side + y // side) % 2)) for side in (17, 23, 40)],
        [np.uint8(60 + 150 * ((x % side < 3) | (y % side < 3))) for side in (19, 26, 45)],
        [
            np.uint8([[a, 200], [170, b]]).repeat(90, 0).repeat(90, 1)
            for a, b in ((9, 70), (50, 20))
        ],
        [photo(name).filter(ImageFilter.GaussianBlur(15)) for name in NAMES],
    ]
    for kind in kinds:
        pictures = [grey(Image.fromarray(np.asarray(picture))) for picture in kind]
        for one, other in itertools.permutations(pictures, 2):
            assert not proof(one, other)


@given(st.floats(0, 6.3), st.floats(0.5, 2), st.floats(-60, 60), st.floats(-0.001, 0.001))
def test_the_overlap_is_the_share_of_pixels_that_land_inside(angle, zoom, shift, tilt):
    first, second = np.zeros((120, 160), np.uint8), np.zeros((150, 130), np.uint8)
    affine = cv2.getRotationMatrix2D((80, 60), np.degrees(angle), zoom)
    homography = np.vstack([affine + np.array([0, 0, shift]) / 2, [tilt, 0, 1]])
    landed = mapped(homography, np.argwhere(first == 0)[:, ::-1].astype(float))
    inside = ((landed > -0.5) & (landed < (129.5, 149.5))).all(axis=1).mean()
    assert Canvas.over(homography, first, second).overlap[0] == pytest.approx(inside, abs=0.01)
