"""A model's files: on the Hugging Face hub or in a folder, at one exact revision."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import filelock
import xxhash

from engine.errors import LookalikeError
from engine.progress import Progress

CONFIG, WEIGHTS = "config.json", "model.safetensors"
_PARTIAL = f"{WEIGHTS}.part"
_STAGE = "Downloading the model"
_NOT_OFFERED = (401, 403, 404)  # the hub answers 401 for a name that nobody has


class MissingFileError(LookalikeError):
    """The model has no such file, or there is no such model."""


class Checkpoint(NamedTuple):
    method: str  # the one that uses it, for messages
    model: str  # a name on the hub, or a folder
    revision: str  # once pinned, the hub's commit or a digest of the folder's files

    @property
    def is_folder(self) -> bool:
        return self.model.startswith(("/", ".", "~")) or os.path.isdir(self.model)

    def pinned(self) -> Checkpoint:
        """Name the model exactly. On the hub, `revision` may be a branch, a tag or a commit."""
        if not self.is_folder:
            return self._replace(revision=self.file(CONFIG).parent.name)
        found = self._replace(model=os.path.abspath(os.path.expanduser(self.model)))
        if not os.path.isdir(found.model):
            raise LookalikeError(
                f"there is no model folder {found.model}: check the name, or put it back"
            )
        digest = xxhash.xxh3_128()
        for name in (CONFIG, WEIGHTS):
            with open(found.file(name), "rb") as file:
                hashlib.file_digest(file, lambda: digest)
        if self.revision not in ("", digest.hexdigest()):
            raise LookalikeError(
                f"the model in {found.model} is no longer revision {self.revision}: put that one "
                f"back, or run `lookalike forget --method {self.method}` and build again"
            )
        return found._replace(revision=digest.hexdigest())

    def local(self, name: str) -> Path | None:
        """A file that is on this machine already."""
        if self.is_folder:
            return path if os.access(path := Path(self.model, name), os.R_OK) else None
        from huggingface_hub import try_to_load_from_cache

        with self._asking_for(name):
            found = try_to_load_from_cache(self.model, name, revision=self.revision or None)
        return Path(found) if isinstance(found, str) else None

    def downloaded(self) -> int:
        """The bytes of the weights that an interrupted download has left."""
        config = self.local(CONFIG)
        return sum(path.stat().st_size for path in config.parent.glob(_PARTIAL)) if config else 0

    def file(self, name: str, progress: Progress | None = None) -> Path:
        """The hub is asked only for a file that is not in its cache."""
        if path := self.local(name):
            return path
        if self.is_folder:
            raise MissingFileError(f"cannot read {Path(self.model, name)}: the model needs it")
        import huggingface_hub as hub

        with self._asking_for(name):
            url = hub.hf_hub_url(self.model, name, revision=self.revision or None)
            # This fails at once where a download would retry in silence for half a minute.
            facts = hub.get_hf_file_metadata(url)
            if name != WEIGHTS:
                return Path(hub.hf_hub_download(self.model, name, revision=self.revision or None))
            path = self.file(CONFIG).with_name(WEIGHTS)
            with filelock.FileLock(path.with_suffix(".lock")):
                while not path.exists():
                    before = self.downloaded()
                    try:
                        _download(url, facts.size or 0, facts.etag or "", path, progress)
                    except Exception:  # a broken connection is tried again while it brings bytes
                        if self.downloaded() <= before:
                            raise
            return path

    @contextlib.contextmanager
    def _asking_for(self, name: str) -> Iterator[None]:
        """Tell a wrong name from a hub that is down, and both from a full disk."""
        from huggingface_hub import errors, logging

        logging.set_verbosity_error()
        folder = f"give a folder as --method {self.method}:model=FOLDER"
        try:
            yield
        except LookalikeError:
            raise
        except Exception as error:  # the client lets each transport's own errors through
            status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else 0
            if status in _NOT_OFFERED or isinstance(error, errors.HFValidationError):
                raise MissingFileError(
                    f"the Hugging Face hub offers no {name} for {self.model!r} at revision "
                    f"{self.revision or 'main'}: check the name, or {folder}"
                ) from None
            if isinstance(error, OSError) and error.strerror:
                raise LookalikeError(
                    f"cannot keep the download of {self.model} ({error.strerror}): make room, or "
                    "point HF_HOME at a folder that you can write"
                ) from None
            cause = f"it answered {status}" if status else type(error).__name__
            raise LookalikeError(
                f"cannot download {self.model} from the Hugging Face hub ({cause}): try again once "
                f"it can be reached, or {folder}"
            ) from None


def _download(url: str, size: int, etag: str, path: Path, progress: Progress | None) -> None:
    """Carry on where an earlier run stopped. The hub's own client would start afresh."""
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

    with open(partial := path.with_name(_PARTIAL), "a+b") as file:
        if file.tell() < size:
            headers = {**build_hf_headers(), "Range": f"bytes={file.tell()}-"}
            with get_session().stream(
                "GET", url, headers=headers, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT
            ) as response:
                hf_raise_for_status(response)
                if response.status_code != 206:  # the server ignores ranges
                    file.truncate(file.seek(0))
                for chunk in response.iter_bytes(1 << 20):
                    file.write(chunk)
                    if progress:
                        progress(_STAGE, file.tell(), size)
        sound = file.tell() == size
        file.seek(0)
        if len(etag) == 64:  # the SHA-256 of a large file
            sound = hashlib.file_digest(file, "sha256").hexdigest() == etag
        os.fsync(file.fileno())
    if not sound:
        partial.unlink()
        raise LookalikeError(f"the download of {url} arrived damaged: try again")
    partial.replace(path)
