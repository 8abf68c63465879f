"""Downloads, from a stand-in for the hub on this machine."""

import hashlib
import http.server
import threading
import types

import pytest
from huggingface_hub import constants

from engine.errors import LookalikeError
from engine.methods import load_method
from engine.networks.checkpoint import CONFIG, WEIGHTS, Checkpoint

COMMIT = "ab" * 20
FILES = {CONFIG: b'{"model_type": "siglip"}', WEIGHTS: bytes(range(256)) * 12_000}
MODEL = Checkpoint("words", "some/model", "")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    state = types.SimpleNamespace(status=200, cut=None, ranges=True, spoil=False, starts=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self, start=0):
            content = FILES[self.path.rpartition("/")[2]]
            self.send_response(206 if start else state.status)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            return content[start:]

        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * state.ranges
            content = self.do_HEAD(start)
            if self.path.endswith(WEIGHTS):
                state.starts.append(start)
                content = content[:: -1 if state.spoil else 1][: state.cut and state.cut - start]
            self.wfile.write(content)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        state.stop = lambda: (server.shutdown(), server.server_close())
        yield state
        server.shutdown()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_carries_on(hub, ranges):
    model, told = MODEL.pinned(), []
    assert model.revision == COMMIT
    hub.cut, hub.ranges = 2_500_000, ranges
    with pytest.raises(LookalikeError, match="try again"):
        model.file(WEIGHTS)
    assert model.local(WEIGHTS) is None
    assert model.downloaded() == 2 << 20

    hub.cut = None
    assert model.file(WEIGHTS, lambda *news: told.append(news)).read_bytes() == FILES[WEIGHTS]
    assert hub.starts == [0, *[ranges * (2 << 20)] * 2]  # the first run tried twice
    assert told[-1] == ("Downloading the model", len(FILES[WEIGHTS]), len(FILES[WEIGHTS]))


def test_a_damaged_download_is_not_kept(hub):
    hub.spoil = True
    with pytest.raises(LookalikeError, match="arrived damaged"):
        MODEL.pinned().file(WEIGHTS)
    hub.spoil = False
    assert MODEL.pinned().file(WEIGHTS).read_bytes() == FILES[WEIGHTS]


@pytest.mark.parametrize(
    ("status", "advice"),
    [(404, "check the name"), (401, "check the name"), (503, "503.*try again"), (429, "try again")],
)
def test_an_outage_is_not_a_wrong_name(hub, status, advice):
    hub.status = status
    with pytest.raises(LookalikeError, match=f"{advice}.*words:model=FOLDER"):
        MODEL.pinned()


def test_the_hub_is_needed_only_once(hub):
    path = MODEL.pinned().file(WEIGHTS)
    hub.stop()
    assert MODEL.pinned().file(WEIGHTS) == path
    with pytest.raises(LookalikeError, match=r"cannot download other/model.*words:model=FOLDER"):
        MODEL._replace(model="other/model").pinned()


def test_only_a_build_downloads_the_large_model(hub):
    assert load_method("words").download_size() > 1.5e9
    with pytest.raises(LookalikeError, match="run `lookalike build --method words`"):
        load_method("words").pinned().describe_text("dog")
    assert hub.starts == []
