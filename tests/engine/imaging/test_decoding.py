import io
import struct
import subprocess
import sys
import threading
import zlib
from datetime import datetime

import cv2
import numpy as np
import pillow_jxl  # noqa: F401
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageDraw, ImageOps, PngImagePlugin
from skimage import data

from engine.errors import UnreadableImageError
from engine.imaging import decode, encode_jpeg

PHOTO = Image.fromarray(data.chelsea())  # 451x300
FORMATS = [
    "JPEG",
    "PNG",
    "WEBP",
    "AVIF",
    "HEIF",
    "TIFF",
    "GIF",
    "BMP",
    "JXL",
    "JPEG2000",
    "TGA",
    "PPM",
]


def saved(image, format="PNG", **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT")


SMALL = {format: saved(PHOTO.resize((90, 60)), format) for format in FORMATS}


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_is_known_by_its_content(format, tmp_path):
    (path := tmp_path / "misnamed.jpg").write_bytes(SMALL[format])
    picture = decode(path)
    assert picture.format == {"HEIF": "heic", "JPEG2000": "jp2"}.get(format, format.lower())
    assert difference(picture.pixels, PHOTO.resize((90, 60))) < 6
    assert np.array_equal(picture.pixels, decode(SMALL[format]).pixels)
    assert picture.pixels.flags.c_contiguous
    assert picture.pixels.flags.writeable


@pytest.mark.parametrize(
    ("size", "long_side", "shape"),
    [
        ((3001, 2003), 384, (256, 384, 3)),
        ((3001, 2003), 1600, (1068, 1600, 3)),
        ((1, 5000), 384, (384, 1, 3)),
        ((1, 1), 384, (1, 1, 3)),
    ],
)
def test_pictures_are_reduced_but_never_enlarged(size, long_side, shape):
    picture = decode(saved(PHOTO.resize(size), "JPEG"), long_side)
    assert (picture.pixels.shape, picture.width, picture.height) == (shape, *size)
    assert difference(picture.pixels, PHOTO.resize(shape[1::-1])) < 3


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright(format, orientation):
    stored = PHOTO.copy()
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(stored)
    for source in (saved(stored, format, exif=stored.getexif()), stored):
        picture = decode(source)
        assert (picture.width, picture.height) == upright.size
        assert difference(picture.pixels, upright.resize(picture.pixels.shape[1::-1])) < 4
    assert stored.size == PHOTO.size


@pytest.mark.parametrize(
    ("text", "taken"),
    [
        ("2019:07:04 12:30:05", datetime(2019, 7, 4, 12, 30, 5)),
        ("2019-07-04T12:30:05+02:00", datetime(2019, 7, 4, 12, 30, 5)),
        ("2019:07:04", datetime(2019, 7, 4)),
        ("2019:07:04 12:30", datetime(2019, 7, 4, 12, 30)),
        ("2019:07:04 24:30:05", datetime(2019, 7, 4, 0, 30, 5)),
        ("2019/7/4 1:30:05 PM", datetime(2019, 7, 4, 13, 30, 5)),
        ("2019: 7: 4  2:30: 5", datetime(2019, 7, 4, 2, 30, 5)),
        ("20190704_123005", datetime(2019, 7, 4, 12, 30, 5)),
        ("2019:07:04   :  :  ", datetime(2019, 7, 4)),
        ("Thu Jul 04 12:30:05 2019", datetime(2019, 7, 4, 12, 30, 5)),
        ("2019:13:45 12:30:05", None),
        ("2019", None),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
    ],
)
def test_date_taken_is_read_and_left_out_of_thumbnails(text, taken):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = text
    picture = decode(saved(PHOTO, "JPEG", exif=exif))
    assert picture.taken == taken
    assert b"Exif" not in encode_jpeg(picture.pixels)


def test_damaged_metadata_does_not_cost_the_picture():
    damaged = saved(PHOTO, "JPEG", exif=b"Exif\0\0nonsense", icc_profile=b"nonsense")
    assert np.array_equal(decode(damaged).pixels, decode(saved(PHOTO, "JPEG")).pixels)


def test_a_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    red = Image.new("RGB", (4, 4), (200, 0, 0))
    assert difference(decode(saved(red, icc_profile=swapped)).pixels, (0, 0, 200)) < 1
    assert difference(decode(saved(red, icc_profile=srgb)).pixels, (200, 0, 0)) == 0


@pytest.mark.parametrize(("dtype", "white"), [("<u2", 65535), (">u2", 65535), ("f4", 1)])
def test_deep_grey_keeps_its_shades(dtype, white):
    ramp = np.tile(np.arange(256), (4, 1))
    deep = Image.fromarray((ramp * (white / 255)).astype(dtype))
    assert np.array_equal(decode(saved(deep, "TIFF")).pixels[..., 0], ramp)


@pytest.mark.parametrize(("ink", "backdrop"), [(0, 255), (255, 0)])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_drawings_on_transparency_stay_visible(ink, backdrop, mode):
    drawing = Image.new("RGBA", (500, 500), (ink, ink, ink, 0))
    ImageDraw.Draw(drawing).ellipse((100, 100, 400, 400), (ink, ink, ink, 255))
    pixels = decode(saved(drawing.convert(mode))).pixels
    assert (pixels[192, 192, 0], pixels[0, 0, 0]) == (ink, backdrop)


def test_arrays_follow_scikit_image():
    pixels = data.chelsea()[:50, :60]
    opaque = np.dstack([pixels, np.full((50, 60), 255, np.uint8)])
    for array in (pixels, pixels / 255, pixels * np.uint16(257), pixels.astype(int), opaque):
        assert np.array_equal(decode(array).pixels, pixels)
    assert np.array_equal(decode(pixels[..., 1]).pixels[..., 0], pixels[..., 1])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "not a JPEG"),
        (saved(PHOTO, "EPS"), "not a JPEG"),
        (saved(PHOTO, "JPEG")[:9000], "cut short"),
        (png_header(20_000, 20_000), "300 megapixels"),
        (png_header(100_000, 100_000), "300 megapixels"),
        (png_header(1, 2_000_000), "a side"),
        ("no such file.jpg", "no such file.jpg: No such file"),
        (np.zeros((3, 40, 50)), "shape"),
        (np.full((4, 4), 200.0), "from 0 to 1"),
        (np.full((4, 4), np.nan), "from 0 to 1"),
        (None, "not NoneType"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_what_cannot_be_read_is_refused_with_its_cause(source, cause):
    with pytest.raises(UnreadableImageError, match=cause):
        decode(source)


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(FORMATS), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255))))
def test_a_damaged_file_gives_a_picture_or_our_error(format, edits):
    content = bytearray(SMALL[format])
    for place, value in edits:
        content[place % len(content)] = value
    try:
        pixels = decode(bytes(content), max_pixels=10**6).pixels
    except UnreadableImageError:
        return
    assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


def test_a_200_megapixel_photo_is_never_held_whole():
    held = []
    picture = decode(saved(Image.new("L", (16320, 12240), 90), "JPEG"), reserve=held.append)
    assert (picture.width, picture.pixels.shape, held) == (16320, (288, 384, 3), [2040 * 1530])


def dng(orientation):
    """A RAW file whose preview is the photo, and whose sensor saw only black."""
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Maker"), (274, "H", 1, orientation)]
    tags += [(306, "s", 0, "2019:05:06 07:08:09")]
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(buffer := io.BytesIO()) as writer:
        writer.write(np.asarray(PHOTO), subfiletype=1, subifds=1, extratags=tags)
        writer.write(np.zeros((600, 902), np.uint16), photometric="cfa", extratags=mosaic)
    return buffer.getvalue()


def test_raw_is_read_through_its_preview():
    pytest.importorskip("rawpy")
    picture = decode(dng(orientation=6))
    assert (picture.format, picture.width, picture.height) == ("raw", 600, 902)
    assert picture.taken == datetime(2019, 5, 6, 7, 8, 9)
    assert difference(picture.pixels, decode(PHOTO.rotate(-90, expand=True)).pixels) < 1


def test_raw_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(UnreadableImageError, match=r"lookalike\[raw\]"):
        decode(dng(orientation=1))


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "1"])
def test_reducing_by_strips_gives_the_same_picture(mode, monkeypatch):
    blobs = np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8)
    image = Image.fromarray(blobs).resize((701, 467), Image.Resampling.BICUBIC).convert(mode)
    whole = decode(image, 64).pixels
    monkeypatch.setattr("engine.imaging.decoding._BULKY", 0)
    assert np.abs(decode(image, 64).pixels.astype(int) - whole).mean() < 2


def chunk(kind, body, checksum=None):
    checksum = zlib.crc32(kind + body) if checksum is None else checksum
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("trailer", [b"", b"\0\0\xff\x12SEFT" * 9, b"\xff\xd8\xff\xe0 a preview"])
def test_a_jpeg_needs_no_end_marker(progressive, trailer):
    whole = saved(PHOTO, "JPEG", progressive=progressive)
    picture = decode(whole[:-2] + trailer)
    assert np.array_equal(picture.pixels, decode(whole).pixels)
    assert not picture.note


def test_a_jpeg_that_is_a_little_short_is_read_and_noted():
    whole = saved(PHOTO, "JPEG")
    picture = decode(whole[:-100])
    assert "cut short" in picture.note
    assert np.array_equal(picture.pixels[:230], decode(whole).pixels[:230])


@pytest.mark.parametrize(
    "metadata",
    [
        chunk(b"tEXt", b"Comment\0hello", checksum=1),
        chunk(b"zTXt", b"Comment\0\0" + zlib.compress(b"x" * 2 * PngImagePlugin.MAX_TEXT_CHUNK)),
        chunk(b"iCCP", b"Large\0\0" + zlib.compress(b"x" * 2 * PngImagePlugin.MAX_TEXT_CHUNK)),
    ],
    ids=["checksum", "text", "profile"],
)
@pytest.mark.parametrize("place", [33, -12], ids=["before the pixels", "after them"])
def test_a_pngs_metadata_does_not_cost_the_picture(metadata, place):
    clean = SMALL["PNG"]
    picture = decode(clean[:place] + metadata + clean[place:])
    assert np.array_equal(picture.pixels, decode(clean).pixels)


def test_white_may_be_zero_at_16_bits():
    ramp = np.tile(np.arange(256), (4, 1))
    tifffile.imwrite(
        file := io.BytesIO(), (65535 - 257 * ramp).astype("u2"), photometric="miniswhite"
    )
    assert np.array_equal(decode(file.getvalue()).pixels[..., 0], ramp)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("planes", [False, True])
def test_float_tiffs_are_read_upright(dtype, planes):
    pixels = np.asarray(PHOTO)[:40, :50]
    values = (np.moveaxis(pixels, 2, 0) if planes else pixels) / 255
    options = {"planarconfig": "separate" if planes else "contig", "compression": "zlib"}
    turned = [(274, "H", 1, 6)]
    tifffile.imwrite(
        file := io.BytesIO(), values.astype(dtype), photometric="rgb", extratags=turned, **options
    )
    assert np.array_equal(decode(file.getvalue()).pixels, np.rot90(pixels, -1))


def test_a_float_tiff_may_be_lzw_and_overshoot():
    values = (np.asarray(PHOTO)[:40, :50] / 255).astype("f4")
    values[0, 0] = 40
    content = cv2.imencode(".tif", values[..., ::-1], [cv2.IMWRITE_TIFF_COMPRESSION, 5])[1]
    assert difference(decode(content.tobytes()).pixels, 255 * values.clip(max=1)) < 0.01


@pytest.mark.parametrize(
    ("primaries", "transfer", "stored", "shown"),
    [
        (9, 16, (148, 148, 148), (255, 255, 255)),  # reference white: 58 % in PQ, 75 % in HLG
        (9, 18, (191, 191, 191), (255, 255, 255)),
        (9, 16, (97, 97, 97), (101, 101, 101)),  # a grey card, of 26 nits: 38 % in both
        (9, 18, (97, 97, 97), (101, 101, 101)),
        (12, 13, (234, 51, 35), (255, 0, 0)),  # sRGB's red in Display P3
    ],
)
@pytest.mark.parametrize("format", ["PNG", "HEIF", "AVIF"])
def test_colours_that_are_declared_by_code_points(primaries, transfer, stored, shown, format):
    image = Image.new("RGB", (64, 64), stored)
    if format == "PNG":
        content = saved(image)
        content = content[:33] + chunk(b"cICP", bytes([primaries, transfer, 0, 1])) + content[33:]
    else:
        content = saved(image, format, quality=100, save_nclx_profile=True)
        place = content.index(b"colrnclx") + 8
        content = content[:place] + struct.pack(">HH", primaries, transfer) + content[place + 4 :]
    assert difference(decode(content).pixels, shown) < 4


def test_highlights_are_compressed_and_not_cut_off():
    ramp = Image.fromarray(np.tile(np.arange(0, 192, dtype="u1"), (8, 1))).convert("RGB")
    content = saved(ramp)
    row = decode(content[:33] + chunk(b"cICP", bytes([9, 16, 0, 1])) + content[33:]).pixels[0, :, 0]
    assert row[148] < row[165] < row[191] == 255
    assert abs(int(row[97]) - 101) < 4


@pytest.mark.parametrize("size", [(8, 8), (90, 60), (300, 257), (1030, 9)])
@pytest.mark.parametrize("container", [False, True])
def test_a_jpeg_xl_is_measured_before_it_is_decoded(size, container):
    content = saved(PHOTO.resize(size), "JXL", use_container=container, effort=1)
    assert decode(content, max_pixels=size[0] * size[1]).width == size[0]
    with pytest.raises(UnreadableImageError, match=f"{size[0]}x{size[1]} is over"):
        decode(content[:100], max_pixels=size[0] * size[1] - 1)


def test_a_jpeg_xl_keeps_its_date_and_may_hold_a_jpeg(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2019:07:04 12:30:05"
    PHOTO.save(tmp_path / "a.jpg", exif=exif)
    for source in (PHOTO, Image.open(tmp_path / "a.jpg")):
        picture = decode(saved(source, "JXL", exif=exif.tobytes(), effort=1, lossless_jpeg=True))
        assert (picture.format, picture.taken.year) == ("jxl", 2019)
        assert difference(picture.pixels, decode(PHOTO).pixels) < 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", FORMATS)
def test_the_hosts_pixel_limit_is_neither_obeyed_nor_changed(format, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert decode(SMALL[format]).width == 90
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(SMALL["PNG"]))


def test_a_search_leaves_its_host_as_it_was(album):
    script = f"""
import os, warnings, cv2, numba, PIL.Image, threadpoolctl, engine
blas = threadpoolctl.ThreadpoolController()
def state():
    bombs = [it for it in warnings.filters if it[2] is PIL.Image.DecompressionBombWarning]
    threads = cv2.getNumThreads(), blas.info()
    return PIL.Image.MAX_IMAGE_PIXELS, bombs, numba.config.CACHE_DIR, dict(os.environ), threads
before = state()
engine.open_collection({str(album.index)!r}).search({str(album.paths["coffee", 0])!r}, part=True)
assert state() == before, (state(), before)
import ot
assert ot.emd2([1.0], [1.0], [[2.0]]) == 2 and ot.lp.emd_wrap.emd_c
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_large_pictures_take_turns_within_the_budget(monkeypatch):
    monkeypatch.setattr("engine.imaging.limits.LARGE_PICTURE", 0)
    monkeypatch.setattr("engine.imaging.limits.MAX_PIXELS", 2 * 90 * 60)
    inside, most = [], []

    def finish(*_):
        inside.append(None)
        most.append(len(inside))
        threading.Event().wait(0.1)
        inside.pop()

    monkeypatch.setattr("engine.imaging.decoding._finish", finish)
    threads = [threading.Thread(target=decode, args=[SMALL["PNG"]]) for _ in range(5)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert (len(most), max(most)) == (5, 2)


def test_an_avif_may_be_as_large_as_its_decoder_allows():
    def claiming(side):
        content, place = SMALL["AVIF"], SMALL["AVIF"].index(b"ispe") + 8
        return content[:place] + struct.pack(">II", side, side) + content[place + 8 :]

    with pytest.raises(UnreadableImageError, match="17000x17000 is over the limit of 268 mega"):
        decode(claiming(17000))
    assert decode(claiming(10000)).width == 10000  # more than Pillow lets an AVIF have
