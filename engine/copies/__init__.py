"""Identical files and edited copies, found from the stored thumbnails: see docs/duplicates.md."""

from engine.copies.indexed import fold, groups
from engine.copies.outside import Known, known
from engine.copies.progress import Progress

__all__ = ["Known", "Progress", "fold", "groups", "known"]
