"""The examples in the docstrings of the segmenters, the features and their methods."""

import doctest
import importlib

import pytest

MODULES = [
    *("features.colour", "features.gabor", "features.region_statistics"),
    *("segment.basins", "segment.merging", "segment.multiscale"),
    *("segment.datasieve.cascade", "segment.datasieve.tree"),
    *("methods.appearance", "methods.sieve", "methods.watershed"),
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_give_what_they_show(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"engine.{name}"))
    assert attempted > failed == 0
