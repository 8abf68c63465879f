"""Builds and maintains an index."""
