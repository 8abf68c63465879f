"""Command-line options made from a request type, so that they cannot differ from the API's."""

from collections.abc import Callable, Container
from typing import TypeVar

import click
import msgspec
from msgspec import inspect

Command = TypeVar("Command", bound=Callable[..., object])

_PLACEHOLDERS = {
    "under": "FOLDER",
    "where": "NAME:VALUE",
    "text": "WORDS",
    "without": "WORDS",
    "matches": "first|only|off",
    "group_by": "NAME",
    "after": "YYYY-MM-DD",
    "before": "YYYY-MM-DD",
    "format": "TYPE",
    "method": "NAME",
    "metric": "NAME",
    "box": "X,Y,W,H",
    "regions": "N,N,...",
    "colour": "HEX:SHARE",
}


def options_of(
    request: type[msgspec.Struct], only: Container[str] | None = None
) -> Callable[[Command], Command]:
    """Add an option for each field. Values stay text, for the request type to check."""

    def decorate(command: Command) -> Command:
        struct = inspect.type_info(request)
        assert isinstance(struct, inspect.StructType)
        # Inherited fields, such as filters, matter least. Click lists options in reverse.
        fields = sorted(struct.fields, key=lambda field: field.name not in request.__annotations__)
        for field in reversed(fields):
            if only is None or field.name in only:
                command = _option(field)(command)
        return command

    return decorate


def _option(field: inspect.Field) -> Callable[[Command], Command]:
    assert isinstance(field.type, inspect.Metadata)
    text = (field.type.extra_json_schema or {})["description"]
    flag = f"-{field.name}" if len(field.name) == 1 else f"--{field.name.replace('_', '-')}"
    if isinstance(field.default, bool):
        return click.option(flag, is_flag=True, default=None, help=text)
    return click.option(
        flag,
        metavar=_PLACEHOLDERS.get(field.name, "N"),
        multiple=True,
        callback=_any_number if field.default == () else _at_most_one,
        help=f"{text} Default: {field.default}." if field.default else text,
    )


def _any_number(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> object:
    return values or None


def _at_most_one(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(values) > 1:
        raise click.BadParameter("give it only once")
    return values[0] if values else None
