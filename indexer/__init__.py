"""Builds and maintains an index. Names are imported on first use, to keep the commands quick."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from indexer.building import build
    from indexer.report import Listener, Report
    from indexer.upkeep import forget, relocate
    from indexer.verification import verify
    from indexer.watching import watch

__all__ = ["Listener", "Report", "build", "forget", "relocate", "verify", "watch"]

_MODULES = {
    "Listener": "report",
    "Report": "report",
    "build": "building",
    "forget": "upkeep",
    "relocate": "upkeep",
    "verify": "verification",
    "watch": "watching",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
