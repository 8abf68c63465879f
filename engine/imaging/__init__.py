"""From a file, bytes, a Pillow image or an array to upright sRGB pixels at the working size."""

from engine.imaging.decoding import ImageSource, Picture, decode, encode_jpeg
from engine.imaging.formats import FORMATS, readable_extensions
from engine.imaging.limits import LARGE_PICTURE, MAX_FILE_SIZE, MAX_PIXELS, PixelBudget

__all__ = [
    "FORMATS",
    "LARGE_PICTURE",
    "MAX_FILE_SIZE",
    "MAX_PIXELS",
    "ImageSource",
    "Picture",
    "PixelBudget",
    "decode",
    "encode_jpeg",
    "readable_extensions",
]
