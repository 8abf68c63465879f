"""Pretrained transformers on ONNX Runtime: fetched, converted once, and mapped from disk."""

import os

# ONNX Runtime reports to Microsoft unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
