"""Decoding, description and search."""
