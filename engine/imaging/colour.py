"""From any depth, palette, profile and transparency to opaque 8-bit sRGB."""

import functools
import io

import numpy as np
from PIL import ExifTags, Image, ImageCms

_NEARLY_WHITE = 224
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


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Apply a profile to a `resizable` image, and lay it on a backdrop if it is transparent."""
    alpha = image.getchannel("A") if image.mode.endswith("A") else None
    if alpha is not None:
        image = image.convert(image.mode[:-1])
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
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


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow's own conversion would clip to white."""
    values = np.asarray(image)
    if values.dtype.itemsize == 2:
        bits = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, (16,))[0]
        white = 2**bits - 1
    else:  # these modes do not say what white is
        top = values.max(initial=0, where=np.isfinite(values))
        white = next((limit for limit in (2, 255, 65535) if top <= limit), top)
        white = 1 if white == 2 else white  # floats often overshoot 1 a little
    grey = np.empty(values.shape, np.uint8)
    for start in range(0, len(values), 256):
        strip = np.nan_to_num(values[start : start + 256]).clip(0, white)
        grey[start : start + 256] = np.rint(strip * (255 / white))
    if "transparency" in image.info:
        opaque = values != image.info["transparency"]
        return Image.fromarray(np.dstack([grey, opaque * np.uint8(255)]))
    return Image.fromarray(grey)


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
