"""From any depth, palette, profile and transparency to opaque 8-bit sRGB."""

import functools
import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms

from engine.arrays import Bytes

_NEARLY_WHITE = 224
_WHITE_IS_ZERO = 0
_CODE_POINTS = ("color_primaries", "transfer_characteristics")
_PQ, _HLG = 16, 18
_WHITE_NITS = 203  # ITU-R BT.2408
_KNEE = 0.5  # tone mapping leaves darker light as it is
_P3 = ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0982))
_BT2020 = ((1.6605, -0.5876, -0.0729), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1188))
_TO_SRGB = {9: _BT2020, 11: _P3, 12: _P3}  # by the code of the primaries, in linear light
_PROBE = Image.fromarray(
    np.mgrid[0:256:51, 0:256:51, 0:256:51].astype(np.uint8).T.reshape(1, -1, 3)
)


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def resizable(image: Image.Image) -> Image.Image:
    """The image in a mode whose values may be averaged, and to which its profile still applies."""
    if is_deep(image):
        return _to_eight_bits(image)
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode in (mode, "CMYK") else image.convert(mode)


def to_srgb(image: Image.Image, info: Mapping[Any, Any]) -> Image.Image:
    """Apply a file's colour space to a `resizable` image, and lay any transparency on a ground."""
    alpha = image.getchannel("A") if image.mode.endswith("A") else None
    if alpha is not None:
        image = image.convert(image.mode[:-1])
    profile, declared = info.get("icc_profile"), info.get("nclx_profile") or {}
    primaries, transfer = (declared.get(name, 0) for name in _CODE_POINTS)
    if transfer in (_PQ, _HLG) or (primaries in _TO_SRGB and not profile):
        image = _from_code_points(image, primaries, transfer)
    elif isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        image = transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    return image if alpha is None else _flatten(image, alpha)


def _flatten(image: Image.Image, alpha: Image.Image) -> Image.Image:
    """Use white, as a page would, unless the picture would vanish against it."""
    on_white = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    if np.asarray(on_white).min() < _NEARLY_WHITE:
        return on_white
    return Image.composite(image, Image.new("RGB", image.size, "black"), alpha)


def eight_bits(values: np.ndarray, white: float | None = None) -> Bytes:
    """Scale deep values. Floats and 32-bit numbers do not say what white is: that is inferred."""
    if white is None:
        top = float(values.max(initial=0, where=np.isfinite(values)))
        mostly_to_one = values.dtype.kind == "f" and np.nanmedian(values[::16, ::16]) <= 1
        # Floats overshoot 1 in their highlights.
        white = (
            1 if top <= 2 or mostly_to_one else next((it for it in (255, 65535) if top <= it), top)
        )
    scaled = np.empty(values.shape, np.uint8)
    for start in range(0, len(values), 256):
        strip = np.nan_to_num(values[start : start + 256].astype(np.float32)).clip(0, white)
        scaled[start : start + 256] = np.rint(strip * (255 / white))
    return scaled


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow's own conversion would clip to white."""
    values, tags = np.asarray(image), getattr(image, "tag_v2", {})
    bits = tags.get(ExifTags.Base.BitsPerSample, (16,))[0]
    grey = eight_bits(values, 2**bits - 1 if values.dtype.itemsize == 2 else None)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
        grey = ~grey
    if "transparency" in image.info:
        opaque = values != image.info["transparency"]
        return Image.fromarray(np.dstack([grey, opaque * np.uint8(255)]))
    return Image.fromarray(grey)


def declared_in(head: bytes) -> dict[str, int] | None:
    """The colour code points (ITU-T H.273) in an AVIF's or a PNG's first bytes."""
    match = re.search(rb"colrnclx\0(.)\0(.)|\0\0\0\x04cICP(.)(.)", head, re.DOTALL)
    numbers = [ord(byte) for byte in match.groups() if byte] if match else []
    return dict(zip(_CODE_POINTS, numbers, strict=True)) if numbers else None


def _from_code_points(image: Image.Image, primaries: int, transfer: int) -> Image.Image:
    """Through linear light, in which SDR's white is 1."""
    signal = np.asarray(image.convert("RGB"), np.float32) / 255
    if transfer == _PQ:  # SMPTE ST 2084
        power = signal ** (1 / 78.84375)
        ratio = (power - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * power)
        light = 10_000 / _WHITE_NITS * ratio ** (1 / 0.1593017578125)
    elif transfer == _HLG:  # ITU-R BT.2100, on a display of 1,000 nits
        high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, high)
        light = 1000 / _WHITE_NITS * scene * (scene @ (0.2627, 0.678, 0.0593))[..., None] ** 0.2
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    light = (light @ np.transpose(_TO_SRGB.get(primaries, np.eye(3)))).clip(min=0)
    light = (_tone_mapped(light) if transfer in (_PQ, _HLG) else light).clip(max=1)
    coded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray(np.rint(255 * coded).astype(np.uint8))


def _tone_mapped(light: np.ndarray) -> np.ndarray:
    """Reinhard's curve above a knee, bringing the peak to 1. Without highlights it is a line."""
    brightest = light.max(axis=2, keepdims=True).clip(min=_KNEE)
    excess = (brightest - _KNEE) / (1 - _KNEE)
    peak = max(np.percentile(excess, 99.5), 1)
    return (
        light * (_KNEE + (1 - _KNEE) * excess * (1 + excess / peak**2) / (1 + excess)) / brightest
    )


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is sRGB in effect, or is damaged, in which case viewers ignore it too."""
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        change = np.asarray(transform.apply(_PROBE), int) - np.asarray(_PROBE)
        if np.abs(change).max() <= 1:
            return None
    return transform
