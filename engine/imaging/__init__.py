"""From a file, bytes, a Pillow image or an array to upright sRGB pixels at the working size."""

from engine.imaging.decoding import ImageSource, Picture, decode, encode_jpeg
from engine.imaging.formats import FORMATS, MAX_FILE_SIZE, MAX_PIXELS, readable_extensions

__all__ = [
    "FORMATS",
    "MAX_FILE_SIZE",
    "MAX_PIXELS",
    "ImageSource",
    "Picture",
    "decode",
    "encode_jpeg",
    "readable_extensions",
]
