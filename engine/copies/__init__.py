"""Identical files and edited copies, found from the stored thumbnails: see docs/duplicates.md."""

from engine.copies.indexed import fold, groups
from engine.copies.outside import Known, known

__all__ = ["Known", "fold", "groups", "known"]
