"""Which pictures are copies, and which of them is the best."""

import io
import itertools
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from benchmarks import edits
from benchmarks.edits import EDITS, jpeg
from engine.duplicates import fingerprints


def saved(image, format, **settings):
    image.save(file := io.BytesIO(), format, **settings)
    return file.getvalue()


def opened(content):
    return Image.open(io.BytesIO(content)).convert("RGB")


def noisy(image, seed):
    grain = np.random.default_rng(seed).normal(0, 3, (image.height, image.width, 1))
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))


def test_a_flip_of_a_picture_is_that_flip_of_its_fingerprint(photo):
    cat = photo("chelsea.png")
    pictures = [cat, *(cat.transpose(turn) for turn in Image.Transpose)]
    vectors = fingerprints.unpack([fingerprints.fingerprint(np.asarray(it)) for it in pictures])
    cosines = fingerprints.cosines(vectors[0], vectors)
    assert sorted(cosines.argmax(axis=1)) == list(range(8))
    assert cosines.max(axis=1) == pytest.approx(1, abs=1e-3)
    assert np.ptp(fingerprints.invariants(vectors), axis=0).max() < 0.01


def test_every_edit_joins_its_own_source_which_is_the_best(indexed, photo):
    random, families = np.random.default_rng(0), {}
    for name in ("astronaut.png", "coffee.png"):
        source = opened(original := jpeg(photo(name), 92))
        marks = edits.captioned, edits.filtered, edits.screenshot, edits.cropped
        families[name] = (
            {name: original}
            | {f"{name} {how}": edit(source) for how, edit in EDITS.items()}
            | {f"{name} {edit.__name__}": edit(source, random).image for edit in marks}
        )
    strangers = {name: photo(name) for name in ("chelsea.png", "brick.png", "coins.png")}
    folder = indexed({k: v for it in families.values() for k, v in it.items()} | strangers)
    assert {group[0]: sorted(group) for group in folder.groups()} == {
        name: sorted(family) for name, family in families.items()
    }
    assert folder.spares() == {f"{name} half size" for name in families}


@pytest.mark.parametrize("turn", list(Image.Transpose))
def test_a_flipped_resave_is_an_edit_and_not_the_best(indexed, photo, turn):
    original = jpeg(photo("chelsea.png"), 80)
    folder = indexed({"flipped": jpeg(opened(original).transpose(turn), 98), "original": original})
    assert folder.roles() == {"original": "best", "flipped": "edited"}


RESAVES = {
    "enlarged at quality 30": lambda it: jpeg(it.resize((600, 400)), 30),
    "enlarged at quality 95": lambda it: jpeg(it.resize((902, 600), Image.Resampling.LANCZOS), 95),
    "quality 100": lambda it: jpeg(it, 100),
    "quality 40": lambda it: jpeg(it, 40),
    "PNG": lambda it: saved(it, "PNG"),
    "WebP": lambda it: saved(it, "WEBP", quality=95),
    "small": lambda it: jpeg(it.reduce(4), 85),
}


@pytest.mark.parametrize("how", RESAVES)
def test_neither_pixels_nor_bytes_make_a_resave_the_best(indexed, photo, how):
    original = jpeg(photo("chelsea.png"), 85)
    folder = indexed({"copy": RESAVES[how](opened(original)), "original": original})
    assert folder.roles() == {"original": "best", "copy": "resaved"}


@pytest.mark.parametrize("format", ["AVIF", "HEIF", "WEBP", "PNG"])
def test_a_jpeg_export_does_not_beat_its_source(indexed, photo, format):
    original = saved(photo("chelsea.png"), format, quality=60)
    folder = indexed({"export": jpeg(opened(original), 95), "original": original})
    assert folder.roles() == {"original": "best", "export": "resaved"}


def test_a_photo_that_is_stored_sideways_is_still_known_for_the_source(indexed, photo):
    exif = Image.Exif()
    exif[0x0112] = 6
    original = saved(photo("chelsea.png"), "JPEG", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(original)))
    folder = indexed({"copy": jpeg(upright, 99), "original": original})
    assert folder.roles() == {"original": "best", "copy": "resaved"}


def test_exif_does_not_make_a_finer_file_spare(indexed, photo, tagged):
    cat = photo("chelsea.png")
    export = tagged(noisy(cat, 0), quality=45, DateTimeOriginal="2020:07:01 09:30:15")
    folder = indexed({"export": export, "stripped": jpeg(cat, 95)})
    assert len(folder.roles()) == 2
    assert "stripped" not in folder.spares()


def test_what_eight_bits_of_colour_do_not_show_still_counts(indexed, photo):
    coins = np.asarray(photo("coins.png").convert("L"), np.uint16) * 256
    deep = {f"deep {n}": saved(Image.fromarray(coins + n), "PNG") for n in (0, 1)}
    (cat := photo("chelsea.png")).paste("white", (0, 0, 99, 99))
    (clear := cat.convert("RGBA")).paste((255, 255, 255, 0), (0, 0, 99, 99))
    folder = indexed(deep | {"cat": saved(cat, "PNG"), "clear": saved(clear, "PNG")})
    assert len(folder.groups()) == 2
    assert folder.spares() <= {"cat"}


def test_a_grey_photo_beats_a_coloured_screenshot_of_it(indexed, photo):
    screenshot = edits.screenshot(photo("camera.png"), np.random.default_rng(0)).image
    assert indexed({"shot": screenshot, "photo": photo("camera.png")}).groups() == [
        ["photo", "shot"]
    ]


def with_dot(image, colour):
    ImageDraw.Draw(image := image.copy()).ellipse((200, 150, 206, 156), colour)
    return image


CHANGES = {
    "a dot": lambda it: jpeg(with_dot(it, "white"), 80),
    "a red eye": lambda it: jpeg(with_dot(it, (255, 40, 40)), 90),
    "a little brighter": lambda it: jpeg(ImageEnhance.Brightness(it).enhance(1.04), 80),
    "more colour": lambda it: jpeg(ImageEnhance.Color(it).enhance(1.3), 80),
    "sharper": lambda it: jpeg(it.filter(ImageFilter.UnsharpMask()), 95),
    "two pixels cut": lambda it: jpeg(it.crop((2, 0, *it.size)), 80),
    "stretched": lambda it: jpeg(it.resize((300, 300)), 80),
    "a comment": lambda it: saved(it, "JPEG", comment="Tibby, at three"),
    "XMP": lambda it: saved(it, "JPEG", xmp=b"<x:xmpmeta>5 stars</x:xmpmeta>"),
    "a clip": lambda it: jpeg(it, 80) + b"\0\0\0\x18ftypmp42" + bytes(range(200)),
    "a depth map": lambda it: saved(it, "MPO", save_all=True, append_images=[it.convert("L")]),
}


@pytest.mark.parametrize("how", CHANGES)
def test_a_copy_with_anything_of_its_own_is_no_spare(indexed, photo, how):
    original = jpeg(photo("chelsea.png"), 92)
    folder = indexed({"original": original, "copy": CHANGES[how](opened(original))})
    assert folder.roles() == {"original": "best", "copy": "edited"}


def test_the_same_pixels_with_a_corrected_clock_are_grouped_and_both_kept(indexed, photo, tagged):
    cat = photo("chelsea.png")
    times = {"camera": "2020:07:01 09:30:15", "fixed": "2020:07:01 11:30:15"}
    pictures = {name: tagged(cat, DateTimeOriginal=time) for name, time in times.items()}
    folder = indexed(pictures | {"stripped": jpeg(cat, 90)})
    assert folder.roles() == {"camera": "best", "stripped": "resaved", "fixed": "edited"}


@pytest.mark.parametrize(
    ("tag", "values"),
    [
        ("DateTimeOriginal", ["2020:01:01 12:00:00", "2020:01:01 12:00:01"]),
        ("SubsecTimeOriginal", ["10", "40"]),
        ("ExposureTime", [0.002, 0.004]),
        ("ColorSpace", [1, 1]),  # nothing but their grain tells these apart
    ],
)
def test_frames_from_a_tripod_are_similar_and_no_copies(indexed, photo, tagged, tag, values):
    frames = [tagged(noisy(photo("coffee.png"), n), **{tag: it}) for n, it in enumerate(values)]
    folder = indexed(dict(zip("ab", frames, strict=True)))
    assert folder.groups() == []
    assert [sorted(group) for group in folder.groups(similar=True)] == [["a", "b"]]


def test_a_burst_has_its_sharpest_frame_first(indexed, photo):
    scene, blurs = photo("coffee.png"), {"soft": 1, "sharp": 0, "shaken": 2.5}
    frames = {
        name: noisy(
            scene.crop((9 * n, 5 * n, 560 + 9 * n, 380 + 5 * n)).filter(
                ImageFilter.GaussianBlur(blur)
            ),
            n,
        )
        for n, (name, blur) in enumerate(blurs.items())
    }
    folder = indexed(
        frames | {"cat": photo("chelsea.png"), "small cat": photo("chelsea.png").reduce(2)}
    )
    assert folder.groups(similar=True) == [["sharp", "soft", "shaken"]]
    assert (folder.groups(), folder.spares(similar=True)) == ([["cat", "small cat"]], set())


def test_two_viewpoints_are_no_copies(indexed, photo):
    assert indexed({it: photo(f"motorcycle_{it}.png") for it in ("left", "right")}).groups() == []


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_forms_with_one_other_digit_are_no_copies(indexed, format):
    def invoice(total):
        sheet = Image.new("L", (1240, 1754), "white")
        lines = [f"Item {number}: one box of prints, {number * 7} in all" for number in range(30)]
        ImageDraw.Draw(sheet).text((90, 90), "\n".join([*lines, total]), font_size=22, spacing=20)
        return sheet

    pages = {it: saved(invoice(it), format) for it in ("Total 1,230", "Total 1,280", "")}
    folder = indexed(
        {f"_{name}": page for name, page in pages.items()}
        | {"small": invoice("Total 1,230").reduce(2)}
    )
    assert folder.groups() == [["_Total 1,230", "small"]]


@pytest.mark.parametrize("format", ["GIF", "TIFF", "WEBP"])
def test_files_that_share_only_a_first_frame_are_no_copies(indexed, photo, format):
    cat, cup, rocket = (
        photo(it).resize((150, 100)) for it in ("chelsea.png", "coffee.png", "rocket.jpg")
    )
    stories = {"a": [cup], "b": [rocket], "c": [cup, rocket]}
    files = {
        name: saved(cat, format, save_all=True, append_images=it) for name, it in stories.items()
    }
    assert indexed(files | {"poster": cat}).groups() == []


def test_one_product_in_several_colours_is_no_copy(indexed, photo):
    folds = (
        np.asarray(photo("astronaut.png").convert("L").resize((300, 300)))[..., None] / 900 + 0.7
    )
    ImageDraw.Draw(shape := Image.new("1", (300, 300))).regular_polygon((150, 150, 115), 5, fill=1)
    colours = {
        "black": (30, 30, 30),
        "navy": (20, 30, 90),
        "blue": (30, 60, 200),
        "red": (200, 30, 30),
        "pink": (245, 160, 170),
    }
    shirts = {
        name: Image.fromarray(
            np.where(np.array(shape)[..., None], folds * colour, 255).astype(np.uint8)
        )
        for name, colour in colours.items()
    }
    assert indexed(shirts).groups() == []


def test_pictures_without_keypoints_have_their_resaves_found(indexed, photo):
    random = np.random.default_rng(0)
    blots = [
        Image.fromarray(it).resize((640, 480), Image.Resampling.BICUBIC)
        for it in random.integers(90, 150, (2, 3, 4, 3), np.uint8)
    ]
    sources = {"0": blots[0], "1": blots[1], "icon": photo("chelsea.png").resize((48, 32))}
    folder = indexed(sources | {f"{name} small": it.reduce(2) for name, it in sources.items()})
    assert sorted(map(sorted, folder.groups())) == [[name, f"{name} small"] for name in sources]


def test_flat_pictures_are_copies_only_if_identical(indexed, comparisons):
    flat = {
        f"flat {shade}": Image.new("RGB", (64, 48), (shade,) * 3) for shade in range(0, 256, 32)
    }
    odd = {"dot": Image.new("RGB", (1, 1)), "line": Image.new("RGB", (1, 5000))}
    assert indexed(flat | odd | {"same": flat["flat 32"]}).groups() == [["flat 32", "same"]]
    assert not comparisons


def test_slivers_and_specks_are_compared_without_a_fault(indexed, photo):
    sizes = [(1, 300), (300, 2), (2, 2), (5, 7), (900, 9)]
    pictures = {
        f"{size} {it}": saved(photo("chelsea.png").resize(size), it)
        for size, it in itertools.product(sizes, ["PNG", "BMP", "JPEG"])
    }
    assert {"(900, 9) PNG", "(900, 9) BMP"} & indexed(pictures).spares()


def test_the_work_is_linear_in_a_crowd(indexed, photo, comparisons):
    source = photo("chelsea.png").reduce(3)
    copies = {"source": saved(source, "PNG")} | {f"{it}": jpeg(source, it) for it in range(60, 100)}
    assert [(group[0], len(group)) for group in indexed(copies).groups()] == [("source", 41)]
    assert len(comparisons) < 4 * 41

    comparisons.clear()
    frames = indexed({f"{seed}": noisy(source, seed) for seed in range(40)})
    assert frames.groups() == []
    assert len(comparisons) <= 40
    assert list(map(len, frames.groups(similar=True))) == [40]


def test_the_cases_that_users_reported(indexed, shared_data):
    def groups(name):
        return indexed(
            {it.name: it.read_bytes() for it in sorted((shared_data / "cases" / name).iterdir())}
        ).groups()

    for kind in ("forms", "animations", "colours", "bursts"):
        assert groups(f"different/{kind}") == []
    assert [Path(best).stem.split("_")[1] for best, _ in groups("best")] == ["original"] * 5
    assert len(groups("same/clock")) == 3
    assert sorted(best for best, _, _ in groups("same/marked")) == ["p0.jpg", "p1.jpg", "p2.jpg"]
