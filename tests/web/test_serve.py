"""`lookalike serve`, as a user runs and stops it."""

import contextlib
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest
import requests
from click.testing import CliRunner

import engine.status
import indexer
from indexer.cli import main
from tests.waiting import is_running, wait_for


@contextlib.contextmanager
def serving(*arguments, hangup=signal.SIG_DFL):
    command = [sys.executable, "-m", "indexer", "serve", "--port=0", *map(str, arguments)]
    with psutil.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, hangup),  # whatever the tests run under
    ) as process:
        try:
            yield process, process.stdout.readline().removeprefix("Serving at ").strip()
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL], ids=str)
def test_it_builds_watches_and_leaves_nothing_behind(own_photos, uploads, tmp_path, ending):
    with serving(own_photos, "--index", tmp_path / "index", "--method=sieve") as (process, url):
        assert url.startswith("http://127.0.0.1:")
        first = requests.get(f"{url}api/status").json()
        assert first["building"] or first["images"] == 4
        wait_for(lambda: requests.get(f"{url}api/status").json()["coverage"] == {"sieve": 4})
        if ending == signal.SIGINT:
            shutil.copy2(uploads / "brick.png", own_photos)
            wait_for(lambda: requests.get(f"{url}api/images/5/similar").ok)
        family = [process, *process.children(recursive=True)]
        assert len(family) >= 4  # two workers and the watcher
        process.send_signal(ending)
        wait_for(lambda: not any(map(is_running, family)))


def test_it_outlasts_an_offline_drive_a_killed_watcher_and_nohup(own_photos, uploads, tmp_path):
    indexer.build(own_photos, index := tmp_path / "index", methods="hsv", jobs=1)
    away = own_photos.rename(tmp_path / "away")
    with serving(own_photos, "--index", index, hangup=signal.SIG_IGN) as (process, url):

        def status():
            return requests.get(f"{url}api/status").json()

        assert (status()["roots"][0]["reason"], status()["images"]) == ("missing", 4)
        process.send_signal(signal.SIGHUP)
        [watcher] = [child for child in process.children() if "watch" in child.cmdline()]
        watcher.kill()
        wait_for(lambda: status()["watcher"]["state"] == "restarting")
        wait_for(lambda: status()["watcher"]["state"] == "running")
        assert status()["watcher"]["restarts"] == 1
        before = status()["revision"]
        shutil.copy2(uploads / "brick.png", away)
        away.rename(own_photos)
        wait_for(lambda: status()["images"] == 5)
        assert status()["revision"] != before
        process.terminate()
        assert f"The watcher (process {watcher.pid}) has ended" in process.stderr.read()
    wait_for(lambda: engine.status.watcher(index) is None)


def test_listening_beyond_loopback_makes_a_token(index, monkeypatch):
    served = {}

    def run(app, listener, workers, on_ready, **_):
        served["client"] = app.test_client()
        on_ready()

    class Listener:
        def getsockname(self):
            return "0.0.0.0", 8000

    monkeypatch.setattr("web.server.listen", lambda host, port: Listener())
    monkeypatch.setattr("web.server.run", run)
    arguments = ["serve", "--host=0.0.0.0", f"--index={index}"]
    _, _, query = CliRunner().invoke(main, arguments).stdout.strip().partition("?")
    assert served["client"].get("/api/status").status_code == 401
    assert served["client"].get(f"/?{query}").status_code == 303
    assert served["client"].get("/api/status").status_code == 200

    assert "token" not in CliRunner().invoke(main, [*arguments, "--public"]).stdout
    assert served["client"].get("/api/status").status_code == 200


def test_mistakes_end_it_with_one_line(own_photos, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, status, words in [
            ([f"--port={taken.getsockname()[1]}"], 1, "already in use"),
            ([str(tmp_path / "mistyped")], 1, "mistyped"),
            ([str(own_photos), "--method=magic"], 2, "unknown method"),
            (["--method=sieve"], 2, "name a FOLDER"),
        ]:
            options = ["--port=0", f"--index={tmp_path / 'index'}"]
            result = CliRunner().invoke(main, ["serve", *options, *arguments])
            assert (result.exit_code, result.output.count("\n")) == (status, 1)
            assert words in result.output
