"""Builds and maintains an index. Names are imported on first use, to keep the commands quick."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from indexer.building.build import build
    from indexer.building.watching import watch
    from indexer.maintenance.folders import forget, relocate
    from indexer.maintenance.verification import verify
    from indexer.report import Listener, Report

__all__ = ["Listener", "Report", "build", "forget", "relocate", "verify", "watch"]

_MODULES = {
    "Listener": "report",
    "Report": "report",
    "build": "building.build",
    "forget": "maintenance.folders",
    "relocate": "maintenance.folders",
    "verify": "maintenance.verification",
    "watch": "building.watching",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
