"""Which methods a build maintains: those that the index holds, and those asked for."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from engine.errors import BadRequestError, LookalikeError
from engine.methods import DEFAULT_METHOD, METHODS, load_method
from store.records import MethodRecord


def parse_method(text: str) -> tuple[str, dict[str, str]]:
    """Split "name" or "name:key=value,key=value"."""
    name, _, settings = text.partition(":")
    pairs = [setting.partition("=") for setting in settings.split(",") if setting]
    if not all(key and value for key, _, value in pairs):
        raise BadRequestError(f"cannot read the method {text!r}: write NAME:KEY=VALUE,KEY=VALUE")
    if name not in METHODS:
        load_method(name)  # refuses an unknown name
    return name, {key.strip(): value.strip() for key, _, value in pairs}


def choose_methods(
    recorded: Mapping[str, MethodRecord], requested: Sequence[str]
) -> dict[str, MethodRecord]:
    """Refuses to mix signatures that were made in different ways."""
    chosen = dict(recorded)
    for name, record in recorded.items():
        if (version := load_method(name).version) != record.version:
            raise _mismatch(name, f"version {record.version}, and this is version {version}")
    for text in requested or ([] if recorded else [DEFAULT_METHOD]):
        name, settings = parse_method(text)
        known = chosen[name].parameters if name in chosen else {}
        if name in chosen and not settings:
            continue
        method = load_method(name, overridden(known, settings)).pinned()
        parameters = msgspec.to_builtins(method)
        if name not in chosen:
            chosen[name] = MethodRecord(method.version, parameters)
        elif method != load_method(name, known):
            if name not in recorded:
                raise BadRequestError(f"{name} is given twice, with different parameters")
            differing = (f"{key}={was}" for key, was in known.items() if was != parameters[key])
            raise _mismatch(name, ",".join(differing))
    return chosen


def overridden(known: Mapping[str, Any], settings: Mapping[str, str]) -> dict[str, Any]:
    """A revision belongs to one model, so naming another leaves it open."""
    parameters = {**known, **settings}
    if parameters.get("model") != known.get("model") and "revision" not in settings:
        parameters.pop("revision", None)
    return parameters


def _mismatch(name: str, made_with: str) -> LookalikeError:
    return LookalikeError(
        f"the index holds {name} made with {made_with}: run `lookalike forget --method {name}` "
        f"and build with `--method {name}` again, or use another --index"
    )
