"""A model's files: on the Hugging Face hub or in a folder, at one exact revision."""

from __future__ import annotations

import hashlib
import importlib.util
import json
import os
from pathlib import Path
from typing import NamedTuple

import xxhash

from engine.errors import LookalikeError
from engine.networks import PATCH

_FAMILY = ("dinov2", "dinov2_with_registers")
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_EXTRA = ("huggingface_hub", "onnx", "onnxruntime", "onnxscript", "torch", "transformers")


def require_extra() -> None:
    """Look for the optional packages without importing them."""
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise LookalikeError(
            "method semantic needs its extra: pip install 'lookalike[semantic]', or choose "
            "another --method"
        )


class Checkpoint(NamedTuple):
    model: str  # a name on the hub, or an absolute path
    revision: str  # the hub's commit, or a digest of the folder's files

    @staticmethod
    def find(model: str, revision: str = "") -> Checkpoint:
        """Name a model exactly. On the hub, `revision` may be a branch, a tag or a commit."""
        require_extra()
        if os.path.isdir(path := os.path.abspath(os.path.expanduser(model))):
            found = Checkpoint(path, _digest(Path(path)))
            _check_family(model, Path(path, _CONFIG))
            if revision not in ("", found.revision):
                raise LookalikeError(
                    f"the model in {path} is no longer revision {revision}: put that one back, or "
                    "run `lookalike forget --method semantic` and build again"
                )
            return found
        if model.startswith(("/", ".", "~")):
            raise LookalikeError(f"there is no model folder {path}: check the name, or put it back")
        config = _download(model, revision or "main", _CONFIG)
        _check_family(model, config)
        return Checkpoint(model, config.parent.name)

    def folder(self) -> Path:
        """Where the files are, once they have been downloaded or found unchanged."""
        model, revision = Checkpoint.find(*self)
        return Path(model) if os.path.isabs(model) else _download(model, revision, _WEIGHTS).parent


def _download(model: str, revision: str, name: str) -> Path:
    """The hub is asked only for a file that is not in its cache."""
    import huggingface_hub as hub
    from huggingface_hub import errors

    hub.logging.set_verbosity_error()
    try:
        if isinstance(path := hub.try_to_load_from_cache(model, name, revision=revision), str):
            return Path(path)
        # This fails at once where the download would retry in silence for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, name, revision=revision))
        return Path(hub.hf_hub_download(model, name, revision=revision))
    except (errors.HFValidationError, errors.HfHubHTTPError):
        raise LookalikeError(
            f"the Hugging Face hub offers no {name} for {model!r} at revision {revision}: check "
            "the name, or give a folder as --method semantic:model=FOLDER"
        ) from None
    except Exception as error:  # the client lets each transport's own errors through
        raise LookalikeError(
            f"cannot download {model} from the Hugging Face hub ({type(error).__name__}): connect "
            "to it once, or give a copy as --method semantic:model=FOLDER"
        ) from None


def _digest(folder: Path) -> str:
    digest = xxhash.xxh3_128()
    for name in (_CONFIG, _WEIGHTS):
        try:
            with open(folder / name, "rb") as file:
                hashlib.file_digest(file, lambda: digest)
        except OSError as error:
            raise LookalikeError(
                f"cannot read {folder / name} ({error.strerror}): a model's folder must hold "
                f"{_CONFIG} and {_WEIGHTS}"
            ) from None
    return digest.hexdigest()


def _check_family(model: str, config: Path) -> None:
    try:
        settings = json.loads(config.read_bytes())
        suits = settings["model_type"] in _FAMILY and settings["patch_size"] == PATCH
    except (ValueError, KeyError, TypeError):
        suits = False
    if not suits:
        raise LookalikeError(f"{model} is not a DINOv2 model: choose one like facebook/dinov2-base")
