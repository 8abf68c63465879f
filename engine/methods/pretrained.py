"""What the methods that run a pretrained model share."""

import functools
import pkgutil
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import msgspec

from engine.methods.base import Method
from engine.networks.checkpoint import WEIGHTS, Checkpoint
from engine.progress import Progress


class Pretrained(Method, frozen=True):
    """A method whose parameters name a model. The runtime is imported only when it is needed."""

    name: ClassVar[str]
    network_class: ClassVar[str]  # where its `engine.networks.network.Network` is
    default_size: ClassVar[int]  # of the default model's weights

    model: str = ""  # a name on the Hugging Face hub, or a folder
    revision: str = ""

    @property
    def network(self) -> Any:
        """The one instance of its model in this process."""
        checkpoint = Checkpoint(self.name, self.model, self.revision)
        return _network(self.network_class, checkpoint if self.revision else _pinned(checkpoint))

    def overridden(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A revision belongs to one model, so naming another leaves it open."""
        same = settings.get("model", self.model) == self.model
        return super().overridden(settings if same else {"revision": "", **settings})

    def pinned(self) -> Self:
        _, model, revision = Checkpoint(self.name, self.model, self.revision).pinned()
        pinned = msgspec.structs.replace(self, model=model, revision=revision)
        pinned.network.config()
        return pinned

    def download_size(self) -> int:
        """Only the default model's size is known without asking the hub."""
        checkpoint = Checkpoint(self.name, self.model, self.revision)
        if self.model != type(self)().model or (self.revision and self.network.folder.exists()):
            return 0
        return 0 if checkpoint.local(WEIGHTS) else self.default_size - checkpoint.downloaded()

    def prepare(self, progress: Progress | None = None) -> None:
        self.network.prepare(progress)


_pinned = functools.cache(Checkpoint.pinned)


@functools.cache
def _network(location: str, checkpoint: Checkpoint) -> Any:
    return pkgutil.resolve_name(location)(checkpoint)
