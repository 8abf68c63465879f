"""Finding methods by name, ours and other packages'."""

import pytest

from engine.errors import BadRequestError, LookalikeError
from engine.methods import by_preference, check_method, load_method, method_names

PLUGIN = """
from engine.methods.appearance import Appearance

class Coarse(Appearance, frozen=True):
    regions: int = 3
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "coarse_plugin.py").write_text(PLUGIN)
    (info := tmp_path / "coarse_plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: coarse-plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[lookalike.methods]\ncoarse = coarse_plugin:Coarse\nbroken = coarse_plugin:Absent\n"
        "sieve = coarse_plugin:Coarse\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


def test_another_package_adds_a_method_but_replaces_none(installed):
    assert "coarse" in method_names()
    assert load_method("coarse").regions == 3
    assert type(load_method("sieve")).__name__ == "Sieve"
    assert by_preference(["coarse", "sieve", "semantic"]) == ["semantic", "sieve", "coarse"]
    with pytest.raises(LookalikeError, match="cannot load method broken from coarse_plugin"):
        load_method("broken")


def test_an_unknown_name_is_told_the_known_ones(installed):
    with pytest.raises(BadRequestError, match=r"unknown method 'corse'.*appearance.*coarse"):
        check_method("corse")


def test_a_revision_belongs_to_its_model():
    method = load_method("semantic", {"model": "a/b", "revision": "1"})
    assert method.overridden({"model": "a/b"}) == {"model": "a/b", "revision": "1"}
    assert method.overridden({"model": "a/c"}) == {"model": "a/c", "revision": ""}
    assert method.overridden({"model": "a/c", "revision": "2"})["revision"] == "2"
