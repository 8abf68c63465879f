"""Freely licensed photos to try the product on: those that come with scikit-image."""

import shutil
from importlib import resources
from pathlib import Path

_TEST_PATTERNS = ("chessboard", "logo", "microaneurysms", "phantom")


def copy_samples(folder: Path) -> Path:
    """Add those that a folder lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in (resources.files("skimage") / "data").iterdir():
        wanted = file.name.endswith((".png", ".jpg")) and not file.name.startswith(_TEST_PATTERNS)
        if wanted and not (folder / file.name).exists():
            shutil.copyfile(str(file), folder / file.name)
    return folder
