"""Shows on a terminal that Numba is at work, which the first run after an install waits for."""

import sys
from typing import Any

from numba.core import event

_CLEAR_LINE = "\r\x1b[K"


class CompileNotice(event.Listener):
    """One line that names the kernel being compiled, and is wiped when that is done."""

    def __init__(self) -> None:
        self._started = 0
        self._lines = [""]  # a kernel's callees are compiled in the middle of it

    def on_start(self, event: Any) -> None:
        if name := _kernel_name(event):
            self._started += 1
            self._lines.append(f"Compiling kernel {self._started}, this once only: {name[:30]}")
            _show(self._lines[-1])

    def on_end(self, event: Any) -> None:
        if _kernel_name(event):
            self._lines.pop()
            _show(self._lines[-1])


def _kernel_name(event: Any) -> str | None:
    """None for Numba's own helpers, and for the kernels of a program that embeds us."""
    function = event.data["dispatcher"].py_func
    return function.__name__ if str(function.__module__).startswith("engine.") else None


def _show(text: str) -> None:
    if sys.stderr and sys.stderr.isatty():
        print(_CLEAR_LINE + text, end="", file=sys.stderr, flush=True)
