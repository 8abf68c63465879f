"""Which methods a build maintains: those that the index holds, and those asked for."""

from collections.abc import Mapping, Sequence

import msgspec

from engine.errors import BadRequestError, LookalikeError
from engine.methods import DEFAULT_METHOD, check_method, load_method, recorded_method
from store.records import MethodRecord


def parse_method(text: str) -> tuple[str, dict[str, str]]:
    """Split "name" or "name:key=value,key=value"."""
    name, _, settings = text.partition(":")
    pairs = [setting.partition("=") for setting in settings.split(",") if setting]
    if not all(key and value for key, _, value in pairs):
        raise BadRequestError(f"cannot read the method {text!r}: write NAME:KEY=VALUE,KEY=VALUE")
    check_method(name)
    return name, {key.strip(): value.strip() for key, _, value in pairs}


def choose_methods(
    recorded: Mapping[str, MethodRecord], requested: Sequence[str]
) -> dict[str, MethodRecord]:
    """The recorded methods and the requested ones, or the default if there are none.

    Refuses to mix signatures that were made in different ways.
    """
    chosen = dict(recorded)
    held = {name: recorded_method(name, record) for name, record in recorded.items()}
    for text in requested or ([] if recorded else [DEFAULT_METHOD]):
        name, settings = parse_method(text)
        if name not in held:
            method = held[name] = load_method(name, settings).pinned()
            chosen[name] = MethodRecord(method.version, msgspec.to_builtins(method))
        elif settings:
            wanted = load_method(name, held[name].overridden(settings)).pinned()
            if wanted != held[name] and name not in recorded:
                raise BadRequestError(f"{name} is given twice, with different parameters")
            was, now = msgspec.to_builtins(held[name]), msgspec.to_builtins(wanted)
            if differing := ",".join(f"{key}={was[key]}" for key in was if was[key] != now[key]):
                raise LookalikeError(
                    f"the index holds {name} made with {differing}: run `lookalike forget --method "
                    f"{name}` and build with `--method {name}` again, or use another --index"
                )
    return chosen
