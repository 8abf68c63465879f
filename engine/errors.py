"""Errors that a caller can put right. Each interface maps them to its own status codes."""

from store.errors import IndexBusyError, LookalikeError

__all__ = [
    "BadRequestError",
    "IndexBusyError",
    "LookalikeError",
    "TimeLimitError",
    "UnknownImageError",
    "UnreadableImageError",
]


class BadRequestError(LookalikeError, ValueError):
    """An option is malformed, out of range, or at odds with another."""


class UnknownImageError(LookalikeError, LookupError):
    """The index holds no image with this id."""


class UnreadableImageError(LookalikeError):
    """A file or upload cannot be decoded as a picture."""


class TimeLimitError(LookalikeError):
    """A search took longer than its collection allows."""
