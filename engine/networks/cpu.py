"""Runs a model on one core, from an 8-bit copy that is made once and kept in the user's cache."""

from __future__ import annotations

import functools
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

import filelock
import platformdirs
import xxhash

from engine.arrays import Bytes
from engine.errors import LookalikeError
from engine.networks import SIDE, Tokens
from engine.networks.checkpoint import Checkpoint, require_extra
from engine.runtime.subprocesses import module_command, module_environment

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_RECIPE = 1  # raised whenever `export` would write another network


def encode(checkpoint: Checkpoint, squares: Bytes) -> list[Tokens]:
    """The tokens of each square (n, SIDE, SIDE, 3).

    Activations are scaled to 8 bits over a whole input, so each square goes alone: in a batch,
    its tokens would depend on the others.
    """
    session = _session(checkpoint)
    outputs = (session.run(None, {"squares": square[None]}) for square in squares)
    return [Tokens(*(field[0] for field in output)) for output in outputs]


@functools.cache
def _session(checkpoint: Checkpoint) -> InferenceSession:
    require_extra()
    import onnxruntime

    path = _exported(checkpoint if checkpoint.revision else Checkpoint.find(checkpoint.model))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # builds and servers have a process on every core
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception:  # its errors have no other common base
        raise LookalikeError(f"cannot load {path}: delete it, and it will be made again") from None


def _exported(checkpoint: Checkpoint) -> Path:
    name = xxhash.xxh3_128_hexdigest(repr((*checkpoint, SIDE, _RECIPE)).encode())
    path = platformdirs.user_cache_path("lookalike") / "models" / f"{name}.onnx"
    if not path.exists():
        folder = checkpoint.folder()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    _export(checkpoint.model, folder, path)
        except OSError as error:
            raise LookalikeError(
                f"cannot keep the model in {path.parent} ({error.strerror}): point "
                "XDG_CACHE_HOME at a folder that you can write"
            ) from None
    return path


def _export(model: str, folder: Path, path: Path) -> None:
    process = subprocess.run(
        module_command("engine.networks.export", str(folder), str(path)),
        env=module_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if process.returncode:
        crashed = process.returncode < 0 or not process.stderr.strip()
        cause = "the process was killed" if crashed else process.stderr.strip().splitlines()[-1]
        raise LookalikeError(
            f"cannot convert {model} ({cause}): check its files and the free memory and disk"
        )
