"""A query made of colours and their shares, with no picture."""

import dataclasses
import math
import re
from collections.abc import Sequence

import numpy as np

from engine.arrays import Doubles
from engine.errors import BadRequestError
from engine.features.colour import colours_to_lab
from engine.imaging.label_maps import LABEL_MAP_SIZE, pack_label_map
from engine.metrics import load_metric
from engine.search.explanation import Variant
from engine.search.query import RegionQuery
from engine.signature_reader import PALETTE_QUANTISER, SignatureReader

_COLOUR = re.compile(r"#?([0-9a-f]{3}|[0-9a-f]{6})(?::(\d{1,9}\.?\d*|\.\d+)(%?))?", re.I | re.A)
_LEAST_SHARE = 0.001


def palette_query(
    reader: SignatureReader, colours: Sequence[str], metric: str | None
) -> RegionQuery:
    """Compares the colours with those of each image's regions."""
    palette, name = Palette(colours), metric or "emd"
    measure = load_metric(name, directed=palette.total < 1)
    return RegionQuery(
        reader=dataclasses.replace(reader, space="palettes"),
        metric_name=name,
        metric=dataclasses.replace(measure, capacity=1 / palette.total),
        variants=[palette.variant(reader.method.most_chroma)],
    )


class Palette:
    """Shares that add up to less than 1 leave the rest of a picture free. Others are normalised."""

    def __init__(self, colours: Sequence[str]) -> None:
        parsed = [_parse(colour) for colour in colours]
        self.rgb: Doubles = np.array([rgb for rgb, _ in parsed], np.float64)
        shares = np.array([share for _, share in parsed], np.float64)  # NaN where none is given
        if (unset := np.isnan(shares)).any():
            if (left := 1 - np.nansum(shares)) < _LEAST_SHARE:
                raise BadRequestError(f"colour {colours[int(unset.argmax())]!r} needs a share")
            shares[unset] = left / unset.sum()
        self.total = min(round(shares.sum(), 6), 1.0)
        self.shares: Doubles = shares / shares.sum()

    def variant(self, most_chroma: float = math.inf) -> Variant:
        """Its label map is a stripe for each colour."""
        lab = colours_to_lab(self.rgb)
        lab[:, 1:] /= (np.hypot(lab[:, 1:2], lab[:, 2:]) / most_chroma).clip(min=1)
        stripes = np.searchsorted(
            self.shares.cumsum(), (np.arange(LABEL_MAP_SIZE) + 0.5) / LABEL_MAP_SIZE
        )
        label_map = pack_label_map(np.tile(stripes.astype(np.int32), (LABEL_MAP_SIZE, 1)))
        return Variant(PALETTE_QUANTISER.quantise(self.shares, lab), label_map)


def _parse(colour: str) -> tuple[list[int], float | None]:
    if not (match := _COLOUR.fullmatch(colour)):
        raise BadRequestError(f"bad colour {colour[:60]!r}: expected HEX:SHARE, such as ff8800:0.4")
    digits, number, percent = match.groups()
    share = None if number is None else float(number) / (100 if percent else 1)
    if share is not None and share < _LEAST_SHARE:
        raise BadRequestError(f"bad colour {colour[:60]!r}: a share is at least {_LEAST_SHARE}")
    digits = "".join(2 * digit for digit in digits) if len(digits) == 3 else digits
    return list(bytes.fromhex(digits)), share
