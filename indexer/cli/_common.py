"""Options, arguments and output that the commands share."""

import json
import os
import sys
from pathlib import Path

import click
import msgspec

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


def example(text: str) -> str | int | bytes:
    """A file's name, `-` for standard input, or an id if no file is so named."""
    if text == "-":
        return sys.stdin.buffer.read()
    return int(text) if text.isdecimal() and len(text) < 20 and not os.path.exists(text) else text
