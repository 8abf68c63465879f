"""Loads models, kernels and shortlists before a server takes traffic."""

import contextlib

import numpy as np

from engine.arrays import keep_freed_memory
from engine.errors import LookalikeError
from engine.imaging import decode, encode_jpeg
from engine.keypoints import detect
from engine.keypoints.geometry import fit
from engine.keypoints.index import index_of
from engine.methods import DEFAULT_METHOD, load_method
from engine.metrics import METRICS, load_metric
from engine.search.palette import Palette
from engine.shortlist.cache import Shortlists
from engine.signature import Batch
from engine.signature_reader import SignatureReader
from store.view import View


def warm_up(view: View, shortlists: Shortlists) -> None:
    """Describe a picture with each method, and compare the result in every way."""
    keep_freed_memory()
    pixels = decode(
        encode_jpeg(np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype="u1"))
    )
    query = Palette(["f80", "08f"]).variant().signature
    batch = Batch.of([query] * 4)
    for metric in (load_metric(name, directed) for name in METRICS for directed in (False, True)):
        metric.estimates(query, batch)
        metric.distances(query, batch, k=1)
        metric.flow(query, query)
    batch.means(batch.codes.astype(np.float32))
    _warm_keypoints(view)
    if not view.methods():
        load_method(DEFAULT_METHOD).describe(pixels.pixels)
    for name in view.methods():
        with contextlib.suppress(LookalikeError):  # a search with this method will tell the cause
            for reader in SignatureReader.open(view, name).spaces():
                shortlists.of(reader)
            reader.method.describe_part(pixels.pixels)
            if reader.method.reads_text:
                reader.method.describe_text("a photo")


def _warm_keypoints(view: View) -> None:
    points = detect(np.random.default_rng(0).integers(256, size=(48, 64), dtype="u1"), query=True)
    fit(points, points)
    with contextlib.suppress(LookalikeError):
        index_of(view).candidates(points, 1)
