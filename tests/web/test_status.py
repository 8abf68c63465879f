"""The status, the health check, and a server that starts before its index."""

import json
import subprocess
import sys

import requests

import indexer
from benchmarks.servers import gunicorn
from store.activity import WatcherSign, WatcherState


def test_status_is_what_the_command_prints(api, index):
    command = [sys.executable, "-m", "indexer", "status", "--json", "--index", index]
    assert api("status").json() == json.loads(subprocess.check_output(command))


def test_bare_gunicorn_finds_an_index_that_is_built_later(own_photos, uploads, tmp_path):
    with gunicorn(tmp_path / "index") as server:

        def search():
            files = {"image": (uploads / "cat.jpg").read_bytes()}
            return requests.post(f"{server.url}/api/search", files=files)

        assert requests.get(server.url).status_code == 200
        assert requests.get(f"{server.url}/api/health").status_code == 503
        assert search().status_code == 409
        assert "lookalike build" in search().json()["error"]

        indexer.build(own_photos, tmp_path / "index", jobs=1)
        assert requests.get(f"{server.url}/api/health").json() == {"status": "ok"}
        assert search().json()["results"][0]["path"] == str(own_photos / "chelsea.jpg")


def test_health_follows_the_watcher(client_of, uploads, tmp_path):
    indexer.put("cat", uploads / "cat.jpg", index=tmp_path)
    client, sign = client_of(tmp_path), WatcherSign(tmp_path)
    for state, status in [("running", 200), ("restarting", 503), ("running", 200)]:
        sign.show(WatcherState(None, state))
        assert client.get("/api/health").status_code == status
    sign.close()


def test_an_empty_index_gives_empty_answers(client_of, uploads, tmp_path):
    (tmp_path / "photos").mkdir()
    indexer.build(tmp_path / "photos", tmp_path / "index", jobs=1)
    client = client_of(tmp_path / "index")
    with open(uploads / "cat.jpg", "rb") as file:
        assert client.post("/api/search", data={"image": file}).json["results"] == []
    assert client.get("/api/search?colour=f00").json["results"] == []
    assert client.get("/api/images").json == {"images": []}
