"""Bare gunicorn on a free port, for benchmarks and tests."""

import contextlib
import os
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Server(NamedTuple):
    url: str
    port: int
    pid: int


@contextlib.contextmanager
def gunicorn(index: Path, *options: str, **environment: str) -> Iterator[Server]:
    """Yields once a worker has answered."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        bind = f"--bind=fd://{listener.fileno()}"
        quiet = ["--no-control-socket", "--log-level=warning", "--graceful-timeout=1"]
        process = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", bind, *quiet, *options, "wsgi:app"],
            cwd=Path(__file__).parents[1],
            env=os.environ | {"LOOKALIKE_INDEX": str(index)} | environment,
            pass_fds=[listener.fileno()],
        )
    try:
        server = Server(f"http://127.0.0.1:{port}", port, process.pid)
        with contextlib.suppress(urllib.error.HTTPError):
            urllib.request.urlopen(f"{server.url}/api/health", timeout=300).close()
        yield server
    finally:
        process.terminate()
        process.wait()
