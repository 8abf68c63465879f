"""The root of every error that is meant for a user's eyes."""


class LookalikeError(Exception):
    """A failure whose message is one line, naming the cause and the remedy."""
