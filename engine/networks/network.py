"""What the models share: a copy converted once into the user's cache, and its sessions.

ONNX Runtime maps a converted graph's weights from disk, so all processes share one copy of them.
"""

from __future__ import annotations

import functools
import json
import logging
import os
import shutil
import threading
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import filelock
import numpy as np
import onnxruntime
import platformdirs
import xxhash

from engine.arrays import Floats
from engine.errors import LookalikeError
from engine.networks.checkpoint import CONFIG, WEIGHTS, Checkpoint
from engine.progress import Progress

if TYPE_CHECKING:
    from engine.networks.graph import Graph, Weights

Provider: TypeAlias = tuple[str, dict[str, str]]  # as ONNX Runtime names it, and its options

_RECIPE = 2  # raised whenever a model would be converted otherwise
_CPU: Provider = "CPUExecutionProvider", {}
_GPUS = ("cuda", "migraphx", "dml")  # used unasked, if the installed ONNX Runtime has them


class Network(ABC):
    """A pinned checkpoint of one family of models. Threads may share it."""

    family: ClassVar[str]  # for messages

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint, self._device = checkpoint, _device(os.environ.get("LOOKALIKE_DEVICE", ""))
        self.quantised = self._device is None
        identity = checkpoint.model, checkpoint.revision, self.quantised, _RECIPE
        name = xxhash.xxh3_128_hexdigest(repr(identity).encode())
        self.folder = platformdirs.user_cache_path("lookalike") / "models" / name
        self._sessions: dict[str, onnxruntime.InferenceSession] = {}
        self._loading = threading.Lock()

    @staticmethod
    @abstractmethod
    def suits(config: dict[str, Any]) -> bool:
        """Whether a config.json is of this family."""

    @abstractmethod
    def convert(self, config: dict[str, Any], weights: Weights) -> None:
        """Fill `folder` with graphs, through `save`, and with whatever else it needs."""

    def config(self) -> dict[str, Any]:
        """Refuses a model of another family."""
        try:
            if self.suits(config := json.loads(self.checkpoint.file(CONFIG).read_bytes())):
                return config
        except (ValueError, KeyError, TypeError):
            pass
        raise LookalikeError(f"{self.checkpoint.model} is not a {self.family}")

    def prepare(self, progress: Progress | None = None) -> None:
        """Download and convert the model, unless that is done. The folder appears whole."""
        if self.folder.exists():
            return
        config, source = self.config(), self.checkpoint.pinned().file(WEIGHTS, progress)
        if progress:
            progress("Converting the model", 0, 1)
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self.folder.with_suffix(".lock")):
                if not self.folder.exists():
                    self._convert_aside(config, source)
        except OSError as error:
            raise LookalikeError(
                f"cannot keep the model in {self.folder.parent} ({error.strerror}): make room, or "
                "point XDG_CACHE_HOME at a folder that you can write"
            ) from None

    def save(self, name: str, graph: Graph, *outputs: str) -> None:
        """Keep a graph. For a CPU, its weights are also kept in the order that its kernels read."""
        path = self.folder / f"{name}.onnx"
        if not self.quantised:
            graph.save(path, *outputs)
            return
        graph.save(plain := path.with_stem("plain"), *outputs)
        options = _options(onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
        options.optimized_model_filepath = str(path)
        for key, value in {
            "session.optimized_model_external_initializers_file_name": f"{name}.weights",
            "session.save_external_prepacked_constant_initializers": "1",
        }.items():
            options.add_session_config_entry(key, value)
        onnxruntime.InferenceSession(plain, options, providers=[_CPU])
        for scrap in self.folder.glob("plain.*"):
            scrap.unlink()

    def run(self, name: str, **inputs: np.ndarray) -> list[Floats]:
        """The outputs of one graph, on one picture or text.

        Activations are scaled to 8 bits over a whole input, so in a batch, a picture's signature
        would depend on its neighbours.
        """
        with self._loading:
            if name not in self._sessions:
                self._sessions[name] = self._session(self.folder / f"{name}.onnx")
        return self._sessions[name].run(None, inputs)

    def _session(self, path: Path) -> onnxruntime.InferenceSession:
        levels = onnxruntime.GraphOptimizationLevel
        options = _options(levels.ORT_DISABLE_ALL if self.quantised else levels.ORT_ENABLE_ALL)
        try:
            return onnxruntime.InferenceSession(path, options, providers=[self._device or _CPU])
        except Exception as error:  # its errors have no other common base
            raise LookalikeError(
                f"cannot load {path} ({_first_line(error)}): delete its folder, and it will be "
                "made again"
            ) from None

    def _convert_aside(self, config: dict[str, Any], source: Path) -> None:
        from engine.networks.graph import Weights

        draft = type(self)(self.checkpoint)
        draft.folder = self.folder.with_suffix(".part")
        shutil.rmtree(draft.folder, ignore_errors=True)
        draft.folder.mkdir()
        try:
            draft.convert(config, Weights(source))
            for path in draft.folder.iterdir():
                with open(path, "rb") as file:
                    os.fsync(file.fileno())
            draft.folder.rename(self.folder)
        except (OSError, LookalikeError):
            raise
        except Exception as error:
            raise LookalikeError(
                f"cannot convert {self.checkpoint.model} ({_first_line(error)}): check its files "
                "and the free memory and disk"
            ) from None
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)


@functools.cache
def _device(named: str) -> Provider | None:
    """The provider that runs models in float32, or None for 8 bits on the CPU."""
    providers = {
        provider.removesuffix("ExecutionProvider").lower(): provider
        for provider in onnxruntime.get_available_providers()
    }
    named = named or next((name for name in _GPUS if name in providers), "cpu")
    if named == "cpu":
        return None
    from engine.networks.graph import trivial_model

    name, _, number = named.partition(":")
    try:
        if name not in providers:
            raise LookupError(f"the installed ONNX Runtime has no provider {name}")
        device = providers[name], {"device_id": number} if number else {}
        session = onnxruntime.InferenceSession(
            trivial_model(), providers=[device], enable_fallback=False
        )
        if session.get_providers()[0] != device[0]:
            raise LookupError("its libraries did not load")
    except Exception as error:
        logging.getLogger("lookalike").warning(
            "the GPU failed (%s), so the CPU takes over", _first_line(error)
        )
        return None
    return device


def _options(level: onnxruntime.GraphOptimizationLevel) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # builds and servers have a process on every core
    options.log_severity_level = 4
    options.graph_optimization_level = level
    return options


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or repr(error)
