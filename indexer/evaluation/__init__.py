"""Scores methods and metrics on pictures whose classes are known."""
