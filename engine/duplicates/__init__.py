"""Identical files and edited copies, found from the stored thumbnails: see docs/duplicates.md."""

from engine.duplicates.indexed import fold, groups
from engine.duplicates.outside import Known, known

__all__ = ["Known", "fold", "groups", "known"]
