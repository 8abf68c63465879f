"""Numba kernels, compiled once and kept in the user's cache folder."""

import contextlib
import fcntl
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
import xxhash
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("lookalike"))
# Enough freedom to vectorise sums, while infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_digests: dict[str, str] = {}
_listeners: list[Callable[[str], object]] = []
_CLEAR_LINE = "\r\x1b[K"


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL. Dividing by zero gives inf, as in NumPy.

    One that uses an array's reductions, such as `sum`, makes Numba import SciPy on loading it.
    """
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH)(function)
    if _can_cache():
        _cache_in(_CACHE / "kernels" / _digest(function), dispatcher)
    return cast(Function, dispatcher)


def on_compile(listener: Callable[[str], object]) -> None:
    """Have a function told the name of each kernel that must be compiled, as that starts."""
    _listeners.append(listener)


def _cache_in(folder: Path, dispatcher: Any) -> None:
    """Processes that need the same kernel wait for the first, and so share the work."""
    config: Any = numba.config
    hosts, config.CACHE_DIR = config.CACHE_DIR, str(folder)  # read only while caching is enabled
    try:
        dispatcher.enable_caching()
    finally:
        config.CACHE_DIR = hosts
    cache, load_or_compile = dispatcher._cache, dispatcher.compile

    def load(signature: object, context: object) -> object:
        """As Numba does, but without first importing all of its compiler, and SciPy with it."""
        rtsys.initialize(context)
        return cache._load_overload(signature, context)

    def in_turn(signature: object) -> object:
        with global_compiler_lock, contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # the cache was cleared meanwhile
                lock = stack.enter_context(open(folder / f"{dispatcher.__name__}.lock", "w"))
                fcntl.flock(lock, fcntl.LOCK_EX)
                stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)  # a forked child may share it
            return load_or_compile(signature)

    cache.load_overload, dispatcher.compile = load, in_turn


@functools.cache
def _can_cache() -> bool:
    """A service's account may have no home. Compiling on each start beats failing to import."""
    with contextlib.suppress(OSError):
        (_CACHE / "kernels").mkdir(parents=True, exist_ok=True)
    return os.access(_CACHE / "kernels", os.W_OK)


def _digest(function: Callable[..., Any]) -> str:
    """Identify a module's source together with that of the kernels which it imports.

    Numba by itself watches only the caller's file, and would keep a stale callee.
    """
    module = function.__module__
    if module not in _digests:
        digest = xxhash.xxh3_64(Path(function.__code__.co_filename).read_bytes())
        for value in function.__globals__.values():
            if numba.extending.is_jitted(value):
                digest.update(_digests[value.__module__].encode())
        _digests[module] = digest.hexdigest()
    return _digests[module]


class CompileNotice(numba.core.event.Listener):
    """One line that names the kernel being compiled, and is wiped when that is done."""

    def __init__(self) -> None:
        self._started = 0
        self._lines = [""]  # a kernel's callees are compiled in the middle of it

    def on_start(self, event: Any) -> None:
        if name := _kernel_name(event):
            self._started += 1
            self._lines.append(f"Compiling kernel {self._started}, this once only: {name[:30]}")
            _show(self._lines[-1])
            for listener in _listeners:
                listener(name)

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


numba.core.event.register("numba:compile", CompileNotice())
