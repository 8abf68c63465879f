"""The command line. Each command has a module of its name, imported only when it is needed."""

import ctypes
import gc
import importlib
import os
import pkgutil
import signal

import click

from engine.errors import BadRequestError, LookalikeError
from indexer.cli._common import printable


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(__path__)
        return [module.name for module in modules if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            raise _WrongUsage(printable(error.format_message())) from None
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (LookalikeError, OSError) as error:
            kind = _WrongUsage if isinstance(error, BadRequestError) else click.ClickException
            raise kind(printable(str(error))) from None


class _WrongUsage(click.ClickException):
    """One line, where click's own error would add the command's usage."""

    exit_code = 2


@ctypes.CFUNCTYPE(None, ctypes.c_int)
def _last_words(number: int) -> None:
    """LMDB may crash on a damaged page, and a handler of Python's own would never get to run."""
    message = f"Error: crashed ({signal.strsignal(number)}), as a damaged index can make it"
    os.write(2, f"{message}: run `lookalike verify`\n".encode())
    os._exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lookalike")
def main() -> None:
    """Find pictures by words, by a picture or by a part of one, and find their copies."""
    gc.set_threshold(50_000)  # imports make so many objects that collecting would add a tenth
    for number in (signal.SIGABRT, signal.SIGBUS, signal.SIGSEGV):
        ctypes.CDLL(None).signal(number, _last_words)
