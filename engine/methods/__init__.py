"""The table of methods. Each is imported on first use, as kernels and models are slow to load."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from engine.errors import BadRequestError

if TYPE_CHECKING:
    from engine.methods.base import Method

DEFAULT_METHOD = "appearance"

# In the order in which a search prefers them.
METHODS = {
    "semantic": "engine.methods.semantic:Semantic",
    "appearance": "engine.methods.appearance:Appearance",
    "watershed": "engine.methods.watershed:Watershed",
    "sieve": "engine.methods.sieve:Sieve",
}

# What `eval` compares the methods with. They run through the same index and search.
BASELINES = {
    "hsv": "engine.methods.baselines.hsv:HsvHistogram",
    "graph": "engine.methods.baselines.graph:GraphBased",
    "blobworld": "engine.methods.baselines.blobworld:Blobworld",
    "jseg": "engine.methods.baselines.jseg:Jseg",
}


def load_method(name: str, parameters: Mapping[str, Any] | None = None) -> Method:
    """The named method, with its defaults for any parameters that are left out."""
    location = (METHODS | BASELINES).get(name)
    if location is None:
        raise BadRequestError(f"unknown method {name!r}: choose from {', '.join(METHODS)}")
    try:
        return msgspec.convert(parameters or {}, pkgutil.resolve_name(location), strict=False)
    except msgspec.ValidationError as error:
        raise BadRequestError(f"bad parameter for method {name}: {error}") from None
