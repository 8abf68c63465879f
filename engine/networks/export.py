"""Converts a model to 8-bit ONNX. Run as a module, with the model's folder and the file to make."""

import os
import sys
import tempfile
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic

from engine.networks import SIDE
from engine.networks.model import Encoder


def export(folder: Path, target: Path) -> None:
    """The file appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        full, small = Path(scratch, "float32.onnx"), Path(scratch, "int8.onnx")
        example = torch.zeros((1, SIDE, SIDE, 3), dtype=torch.uint8)
        torch.onnx.export(Encoder(folder), (example,), full, input_names=["squares"])
        # Weights of 7 bits cannot overflow AVX2's sums, so old and new processors agree.
        quantize_dynamic(
            full, small, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
        )
        with open(small, "rb") as file:
            os.fsync(file.fileno())
        small.replace(target)


if __name__ == "__main__":
    try:
        export(*map(Path, sys.argv[1:]))
    except Exception as error:
        sys.exit(str(error).strip().partition("\n")[0] or repr(error))
