"""Set Lookalike up in .venv, then run it or its tests. Needs only Python 3.11 or later.

python3 start.py [FOLDER...] [--method semantic] [other options of `lookalike serve`]
python3 start.py --test [options of pytest]
"""

import argparse
import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE / ".venv"
PYTHON = str(ENVIRONMENT / "bin" / "python")


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Lookalike needs Python 3.11 or later.")
    arguments = sys.argv[1:]
    if arguments[:1] == ["--test"]:
        with ThreadPoolExecutor() as pool:
            system_chromium = pool.submit(get_system_chromium)
            install("tests/requirements.txt", "torch==2.13.0", extras=["semantic"])
        if not system_chromium.result():
            call(PYTHON, "-m", "playwright", "install", "chromium")
        os.chdir(HERE)
        run("pytest", "-n", "auto", "--maxprocesses=4", "--dist=loadfile", *arguments[1:])

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--method", action="append", default=[])
    methods = {text.partition(":")[0] for text in parser.parse_known_args(arguments)[0].method}
    install("requirements.txt", extras=["semantic"] if "semantic" in methods else [])
    run("indexer", "start", *arguments)


def install(requirements: str, *pins: str, extras: list[str]) -> None:
    """Install the locked libraries and the project, unless that is done already."""
    wanted = (HERE / requirements).read_text() + (HERE / "pyproject.toml").read_text()
    done = ENVIRONMENT / "-".join(["installed", *Path(requirements).parts, *extras])
    if done.exists() and done.read_text() == wanted:
        return
    print("Installing Lookalike's libraries. This happens once.", file=sys.stderr)
    if not (ENVIRONMENT / "bin" / "pip").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
    project = f".[{','.join(extras)}]" if extras else "."
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]
    call(*pip, "--requirement", requirements, *pins, "--editable", project)
    # On every core, unlike pip. A few libraries ship files that are not meant to compile.
    packages = [".venv/lib", "engine", "indexer", "store", "web"]
    subprocess.run([PYTHON, "-W", "ignore", "-m", "compileall", "-qq", "-j0", *packages], cwd=HERE)
    done.write_text(wanted)


def get_system_chromium() -> bool:
    """Whether there is one, after installing it if we may."""
    if not shutil.which("chromium") and os.geteuid() == 0 and shutil.which("apt-get"):
        call("apt-get", "update", "-qq")
        call("apt-get", "install", "-qq", "--yes", "chromium")
    return bool(shutil.which("chromium"))


def call(*command: str) -> None:
    if subprocess.run(command, cwd=HERE, stdout=sys.stderr).returncode:
        sys.exit(f"Set-up failed at: {' '.join(command)}")


def run(module: str, *arguments: str) -> None:
    os.execv(PYTHON, [PYTHON, "-P", "-m", module, *arguments])


if __name__ == "__main__":
    main()
