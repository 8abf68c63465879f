"""Scores methods and metrics on a folder whose sub-folders are classes."""
