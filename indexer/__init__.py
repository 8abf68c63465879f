"""Builds and maintains an index. Names are imported on first use, to keep the commands quick."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from indexer.building.build import build
    from indexer.building.watching import watch
    from indexer.items.export import export
    from indexer.items.writing import delete, delete_many, put, put_many, update_fields
    from indexer.maintenance.folders import forget, relocate
    from indexer.maintenance.spares import remove_spares, restore_spares
    from indexer.maintenance.verification import verify
    from indexer.report import Listener, Report

_NAMES = {
    "building.build": ["build"],
    "building.watching": ["watch"],
    "items.export": ["export"],
    "items.writing": ["delete", "delete_many", "put", "put_many", "update_fields"],
    "maintenance.folders": ["forget", "relocate"],
    "maintenance.spares": ["remove_spares", "restore_spares"],
    "maintenance.verification": ["verify"],
    "report": ["Listener", "Report"],
}
__all__ = [
    "Listener",
    "Report",
    "build",
    "delete",
    "delete_many",
    "export",
    "forget",
    "put",
    "put_many",
    "relocate",
    "remove_spares",
    "restore_spares",
    "update_fields",
    "verify",
    "watch",
]


def __getattr__(name: str) -> Any:
    for module, names in _NAMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
