"""Options, arguments and output that the commands share."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import msgspec

from engine.errors import BadRequestError, LookalikeError

index_option = click.option(
    "--index",
    type=click.Path(path_type=Path),
    help="The index folder. Default: $LOOKALIKE_INDEX, else your data folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


def echo_json(value: object) -> None:
    """Print one line of ASCII JSON, in which file names that are not UTF-8 survive as escapes."""
    click.echo(json.dumps(msgspec.to_builtins(value)))


def printable(text: str) -> str:
    """Spell out what a terminal would obey or choke on, such as a file name's control codes."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def example(text: str) -> Path | str | int | bytes:
    """A file's name, `-` for standard input, or an id or key if no file is so named."""
    from engine.images import parse_reference

    if text == "-":
        return sys.stdin.buffer.read()
    if os.path.lexists(text):
        return Path(text)
    reference = parse_reference(text)
    return text if reference == text else reference  # plain, so that a typo is blamed on the file


def for_each(images: Sequence[str], job: Callable[[str], None], as_json: bool) -> None:
    """Of several images, one that fails keeps its line of JSON, and does not stop the others."""
    status = 0
    for image in images:
        try:
            job(image)
        except LookalikeError as error:
            if len(images) == 1:
                raise
            status = max(status, 2 if isinstance(error, BadRequestError) else 1)
            click.echo(printable(f"Error: {image}: {error}"), err=True)
            if as_json:
                echo_json({"query": image, "error": str(error)})
    if status:
        sys.exit(status)
