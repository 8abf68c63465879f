"""The root of every error that is meant for a user's eyes, and the store's own."""

from pathlib import Path


class LookalikeError(Exception):
    """A failure whose message is one line, naming the cause and the remedy."""


class IndexBusyError(LookalikeError):
    """Another process holds the index."""


class DamagedIndexError(LookalikeError):
    """Part of the catalog is not as it was written."""

    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(folder, cause)
        self.folder, self.cause = folder, cause

    def __str__(self) -> str:
        return (
            f"the index in {self.folder} is damaged ({self.cause}): run `lookalike verify`, "
            "which saves all that is intact"
        )


def cause_of(error: Exception) -> str:
    """What the system or LMDB said, without the name of the call."""
    return getattr(error, "strerror", None) or str(error).rpartition(": ")[2]
