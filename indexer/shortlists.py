"""Keeps the FAISS files in step with the catalog."""

from pathlib import Path

from store.catalog import View
from store.writer import Writer


def refresh(writer: Writer, final: bool) -> None:
    """Publish new FAISS files if they are due."""


def problems(view: View, folder: Path) -> list[str]:
    """What is wrong with the FAISS files."""
    return []


def rebuild(writer: Writer) -> None:
    """Make the FAISS files anew from the catalog."""
