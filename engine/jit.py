"""Numba kernels, compiled once and kept in the user's cache folder."""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
import xxhash

from engine.compiling import CompileNotice

Function = TypeVar("Function", bound=Callable[..., Any])

_CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("lookalike"))
# Enough freedom to vectorise sums, while infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_digests: dict[str, str] = {}

numba.core.event.register("numba:compile", CompileNotice())


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL. Dividing by zero gives inf, as in NumPy."""
    numba.config.CACHE_DIR = str(_CACHE / "kernels" / _digest(function))  # type: ignore[attr-defined]
    compiler = numba.njit(cache=_can_cache(), nogil=True, error_model="numpy", fastmath=_FAST_MATH)
    return cast(Function, compiler(function))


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
