import pytest

from engine.methods import pretrained


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Tiny models are converted into a folder that goes with the test."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    yield
    pretrained._network.cache_clear()
