import io
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageOps

from benchmarks.edits import EDITS, jpeg
from engine import duplicates
from engine.duplicates import grouping
from store.catalog import Catalog


@pytest.fixture
def groups(indexed):
    def groups(pictures):
        found = indexed(pictures).duplicates()
        return [[Path(image.path).name for image in group] for group in found]

    return groups


@pytest.fixture
def comparisons(monkeypatch):
    made, compare = [], grouping.compare
    monkeypatch.setattr(grouping, "compare", lambda pair: made.append(pair) or compare(pair))
    return made


def test_every_edit_joins_its_own_source(groups, photo):
    names = ["astronaut.png", "chelsea.png", "rocket.jpg"]
    families = {
        name: {name: photo(name)}
        | {f"{name} {how}": edit(photo(name)) for how, edit in EDITS.items()}
        for name in names
    }
    strangers = {name: photo(name) for name in ("coffee.png", "brick.png", "coins.png")}
    found = groups({k: v for family in families.values() for k, v in family.items()} | strangers)
    assert sorted(map(sorted, found)) == [sorted(family) for family in families.values()]


@pytest.mark.parametrize("orientation", list(Image.Transpose))
def test_a_trim_is_found_in_any_flip_even_when_enlarged(groups, photo, orientation):
    source = photo("coffee.png")
    part = source.crop((35, 20, 520, 370)).resize((970, 700)).transpose(orientation)
    assert groups({"source": source, "part": part}) == [["part", "source"]]


def test_the_best_has_the_most_pixels_not_counting_a_border(groups, photo):
    source = photo("chelsea.png")
    pictures = {
        "small": source.reduce(3),
        "framed": ImageOps.expand(source, 40, "white"),
        "coarse": jpeg(source, 30),
        "fine": jpeg(source, 95),
        "fine again": jpeg(source, 95),
    }
    assert groups(pictures) == [["fine", "fine again", "coarse", "framed", "small"]]


def test_a_grey_copy_is_never_the_best_of_equals(groups, photo):
    source = photo("chelsea.png")
    assert groups({"grey": jpeg(source.convert("L"), 100), "colour": jpeg(source, 70)}) == [
        ["colour", "grey"]
    ]


def test_other_shots_of_a_scene_are_no_copies(groups, photo):
    scene = photo("coffee.png")
    visited = scene.copy()
    visited.paste(photo("astronaut.png").resize((36, 36)), (60, 300))
    stereo = {name: photo(name) for name in ("motorcycle_left.png", "motorcycle_right.png")}
    assert groups(stereo | {"scene": scene, "with a visitor": visited}) == []
    panned = {str(x): scene.crop((x, x // 2, 560 + x, 380 + x // 2)) for x in (0, 8, 30)}
    assert groups(panned) == []


def test_pictures_taken_at_different_times_are_no_copies(groups, photo):
    def taken(second, quality):
        exif = Image.Exif()
        exif[ExifTags.Base.DateTimeOriginal] = f"2020:01:01 12:00:{second:02}"
        photo("rocket.jpg").save(buffer := io.BytesIO(), "JPEG", exif=exif, quality=quality)
        return buffer.getvalue()

    assert groups({"a": taken(1, 90), "b": taken(1, 70), "c": taken(2, 80)}) == [["a", "b"]]


def test_other_colours_and_other_words_are_no_copies(groups, photo):
    def page(*lines):
        sheet = Image.new("RGB", (400, 560), "white")
        text = [f"Item {number}: one box of prints, {number * 7} in all" for number in range(14)]
        ImageDraw.Draw(sheet).text((40, 40), "\n".join([*text, *lines]), "black", font_size=18)
        return sheet

    pages = {
        "a": page("Paid"),
        "b": page("Overdue"),
        "c": page(),
        "small a": page("Paid").reduce(2),
    }
    cat = photo("chelsea.png")
    cats = {"ginger": cat, "blue": Image.merge("RGB", cat.split()[::-1])}
    assert groups(pages | cats) == [["a", "small a"]]


def test_groups_do_not_chain(groups, photo):
    """Each is the one before with a tenth cut from every side."""
    nested = [photo("astronaut.png")]
    for _ in range(5):
        nested.append(ImageOps.crop(nested[-1], nested[-1].width // 10))
    found = groups({str(number): picture for number, picture in enumerate(nested)})
    assert found == [["0", "1"], ["2", "3"], ["4", "5"]]


def test_featureless_pictures_are_copies_only_if_identical(groups, comparisons):
    random = np.random.default_rng(0)
    flat = {f"flat {shade}": Image.new("RGB", (64, 48), (shade,) * 3) for shade in range(0, 256, 8)}
    dark = {f"dark {n}": Image.fromarray(random.integers(0, 9, (96, 96), np.uint8)) for n in (0, 1)}
    odd = {"dot": Image.new("RGB", (1, 1)), "line": Image.new("RGB", (1, 5000))}
    assert groups(flat | dark | odd | {"same": flat["flat 8"]}) == [["flat 8", "same"]]
    assert not comparisons


def test_the_work_is_linear_in_a_crowd_of_copies(groups, photo, comparisons):
    source = photo("chelsea.png").reduce(4)
    crowd = {f"{quality}": jpeg(source, quality) for quality in range(40, 100)}
    crowd |= {f"same {number}": crowd["50"] for number in range(200)}
    assert list(map(len, groups(crowd))) == [260]
    assert len(comparisons) < 60


def test_a_large_gallery_finds_what_a_scan_does(groups, photo, monkeypatch):
    sources = [photo(name) for name in ("astronaut.png", "coffee.png", "gravel.png", "camera.png")]
    pictures = {
        f"{number} {how}": EDITS[how](source)
        for number, source in enumerate(sources)
        for how in ("mirrored", "trimmed")
    }
    scanned = groups(pictures)
    monkeypatch.setattr("store.neighbours._SCAN_LIMIT", 0)
    assert (groups(pictures), len(scanned)) == (scanned, 4)


def test_fold_follows_the_given_order(indexed, photo):
    cat, cup = photo("chelsea.png"), photo("coffee.png")
    collection = indexed(
        {"1": cat, "2": cup, "3": EDITS["trimmed"](cat), "4": cup, "5": cat.reduce(2)}
    )
    with Catalog.open(collection.folder).read() as view:
        assert duplicates.fold(view, [3, 4, 1, 2, 5]) == {1: 3, 2: 4, 5: 3}
        assert duplicates.fold(view, [5, 2, 99, 1]) == {1: 5}
        assert duplicates.fold(view, []) == {}


@pytest.mark.parametrize("batch", [2, 100])
def test_known_tells_what_the_index_has(indexed, photo, monkeypatch, batch):
    monkeypatch.setattr("engine.duplicates.outside._BATCH", batch)
    cat, cup, black = photo("chelsea.png"), photo("coffee.png"), jpeg(Image.new("L", (9, 9)), 80)
    collection = indexed({"cat": cat, "cup": EDITS["trimmed"](cup), "black": black})
    given = [black, collection.image(1).path, EDITS["trimmed"](cat), b"?", cup, photo("rocket.jpg")]
    answers = collection.known(given)
    assert [[image.id for image in known.copies] for known in answers] == [
        [3],
        [1],
        [1],
        [],
        [2],
        [],
    ]
    assert [known.identical for known in answers] == [True, True, False, False, False, False]
    assert [bool(known.error) for known in answers] == [False, False, False, True, False, False]
