"""DINOv2, from pictures to tokens: ONNX Runtime on a CPU, and PyTorch on a GPU.

Only `model` and `export` import torch, and both run in processes of their own. That keeps a
search quick to start and safe to fork, and keeps torch's OpenMP apart from FAISS's.
"""

import os
from typing import NamedTuple

from engine.arrays import Floats

PATCH = 14  # pixels a side, throughout the family
PATCHES = 18  # along each side of the square that the network sees
SIDE = PATCHES * PATCH

# ONNX Runtime reports to Microsoft unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class Tokens(NamedTuple):
    """What the network makes of one picture. Patches run row by row."""

    whole: Floats  # (width,), the class token
    patches: Floats  # (patches, width)
    attention: Floats  # (patches,), from the class token in the last layer, averaged over heads
