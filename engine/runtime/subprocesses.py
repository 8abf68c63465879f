"""How to run one of our modules in a fresh interpreter that imports what this one does."""

import os
import sys


def module_command(module: str, *arguments: str) -> list[str]:
    """The working folder is kept off the path, where a user's files could shadow our packages."""
    return [sys.executable, "-P", "-m", module, *arguments]


def module_environment() -> dict[str, str]:
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
