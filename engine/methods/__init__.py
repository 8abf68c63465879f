"""The table of methods. Each is imported on first use, as kernels and models are slow to load."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from engine.errors import BadRequestError, LookalikeError

if TYPE_CHECKING:
    from engine.methods.base import Method
    from store.records import MethodRecord

DEFAULT_METHOD = "appearance"
ENTRY_POINTS = "lookalike.methods"  # the group under which other packages offer theirs

# In the order in which a search prefers them.
METHODS = {
    "words": "engine.methods.words:Words",
    "semantic": "engine.methods.semantic:Semantic",
    "appearance": "engine.methods.appearance:Appearance",
    "watershed": "engine.methods.watershed:Watershed",
    "sieve": "engine.methods.sieve:Sieve",
}

# What `eval` compares the methods with. They run through the same index and search.
BASELINES = {
    "hsv": "engine.methods.baselines.hsv:HsvHistogram",
    "grid": "engine.methods.baselines.segmenter:Grid",
    "graph": "engine.methods.baselines.segmenter:GraphBased",
    "blobworld": "engine.methods.baselines.blobworld:Blobworld",
    "jseg": "engine.methods.baselines.jseg:Jseg",
}


def method_names() -> list[str]:
    """The methods that a build can add: our own, then those of other installed packages."""
    return [*(METHODS | _plugins())]


def by_preference(names: Iterable[str]) -> list[str]:
    """The names in the order in which a search prefers them. Other packages' come last."""
    places = {name: place for place, name in enumerate(METHODS | BASELINES)}
    return sorted(names, key=lambda name: (places.get(name, len(places)), name))


def check_method(name: str) -> str:
    """Refuse an unknown name, without importing the method. Returns where its class is."""
    if location := (METHODS | BASELINES).get(name) or _plugins().get(name):
        return location
    raise BadRequestError(f"unknown method {name[:60]!r}: choose from {', '.join(method_names())}")


def load_method(name: str, parameters: Mapping[str, Any] | None = None) -> Method:
    """Make a method from its name.

    Parameters
    ----------
    name
        One of `method_names()` or `BASELINES`.
    parameters
        Values for the fields of its class, as such or as text. The rest keep their defaults.

    Examples
    --------
    >>> load_method("appearance", {"regions": "8"})
    Appearance(regions=8)
    """
    try:
        return msgspec.convert(parameters or {}, _method_class(name), strict=False)
    except msgspec.ValidationError as error:
        raise BadRequestError(f"bad parameter for method {name}: {error}") from None


def recorded_method(name: str, record: MethodRecord) -> Method:
    """The method exactly as it made an index's signatures. Refuses another version's."""
    kind = _method_class(name)
    if kind.version != record.version:
        raise LookalikeError(
            f"the index holds version {record.version} of method {name}, and this program has "
            f"version {kind.version}: run `lookalike forget --method {name}`, and build with "
            f"`--method {name}` again"
        )
    return load_method(name, {**kind.unrecorded, **record.parameters})


def _method_class(name: str) -> type[Method]:
    location = check_method(name)
    try:
        return pkgutil.resolve_name(location)
    except (ImportError, AttributeError) as error:
        raise LookalikeError(f"cannot load method {name} from {location}: {error}") from None


def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points  # reads every installed package's metadata

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
