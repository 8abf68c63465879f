"""Gunicorn in this process, as `lookalike serve` runs it."""

import os
import signal
import socket
import struct
from collections.abc import Callable
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from engine.errors import LookalikeError

# A slow upload or an idle connection holds a thread. They are made only as they are needed.
_THREADS = 256
_STALL_SECONDS = 30


def listen(host: str, port: int) -> socket.socket:
    """Take the port at once, so that a clash shows before anything slow has begun."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise LookalikeError(
            f"cannot listen on {host} port {port} ({reason}): choose another --host or --port"
        ) from None
    # Connections inherit this. Gunicorn's threads would wait for a stalled client for ever.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", _STALL_SECONDS, 0))
    return listener


def run(
    app: Flask,
    listener: socket.socket,
    workers: int,
    *,
    on_ready: Callable[[], object],
    on_exit: Callable[[], object],
    on_tick: Callable[[], object] = lambda: None,
) -> None:
    """Serve until a signal says to stop, then exit the process. A tick is about a second."""
    settings = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "threads": _THREADS,
        "graceful_timeout": 2,
        "loglevel": "warning",
        "control_socket_disable": True,
        "post_worker_init": lambda _: _start_worker(app),
        "when_ready": lambda _: on_ready(),
        "on_exit": lambda _: on_exit(),
    }
    _Foreground(_Application(app, settings), on_tick).run()


def _start_worker(app: Flask) -> None:
    app.extensions["library"].start_warming_up()  # the page is served meanwhile
    # A worker has nothing to save, and would otherwise wait for threads that browsers hold.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: os._exit(0))


class _Application(BaseApplication):
    def __init__(self, app: Flask, settings: dict[str, Any]) -> None:
        self._app, self._settings = app, settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


class _Foreground(Arbiter):
    """Ends at once when killed or, unless under nohup, when its terminal closes."""

    def __init__(self, application: BaseApplication, on_tick: Callable[[], object]) -> None:
        self._on_tick = on_tick
        self._under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        super().__init__(application)

    def manage_workers(self) -> None:
        super().manage_workers()
        self._on_tick()

    def handle_hup(self) -> None:
        if not self._under_nohup:
            self.handle_int()

    def handle_term(self) -> None:
        self.handle_int()
