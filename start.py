"""Set Lookalike up in .venv, then run it or its tests.

python3 start.py [FOLDER...] [--method words] [other options of `lookalike serve`]
python3 start.py --test [options of pytest]
"""

import os
import platform
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE / ".venv"
PYTHON = str(ENVIRONMENT / "bin" / "python")
PIP = (PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile")

# Where the libraries have wheels.
PYTHONS = ((3, 11), (3, 14))
SYSTEMS = (
    "64-bit Linux with glibc 2.28 or later (also in WSL), or macOS 15 or later on Apple silicon"
)

# The programs that tests drive, and their Debian packages. Tests skip the last two if absent.
PROGRAMS = {"chromium": "chromium", "firefox-esr": "firefox-esr", "nginx": "nginx-light"}


def main() -> None:
    refuse_unsupported()
    arguments = sys.argv[1:]
    if arguments[:1] != ["--test"]:
        install("requirements.txt")
        run("indexer", "start", *arguments)
    with ThreadPoolExecutor() as pool:
        programs = pool.submit(install_programs)
        install("tests/requirements.txt", "torch==2.13.0")
    programs.result()
    if not shutil.which("chromium"):
        require(PYTHON, "-m", "playwright", "install", "chromium")
    os.chdir(HERE)
    run("pytest", "-n", "auto", "--maxprocesses=4", "--dist=loadfile", *arguments[1:])


def refuse_unsupported() -> None:
    """Say so at once, and not after minutes of compiling a library that cannot work."""
    if not PYTHONS[0] <= sys.version_info[:2] <= PYTHONS[1]:
        first, last = (".".join(map(str, version)) for version in PYTHONS)
        sys.exit(
            f"Lookalike needs Python {first} to {last}, and this is {platform.python_version()}."
        )
    machine, (library, release) = platform.machine(), platform.libc_ver()
    if sys.platform == "darwin":
        supported = machine == "arm64" and numbers(platform.mac_ver()[0]) >= (15,)
    else:
        supported = (
            machine in ("x86_64", "aarch64") and library == "glibc" and numbers(release) >= (2, 28)
        )
    if not supported or sys.maxsize < 2**32:
        sys.exit(f"Lookalike needs {SYSTEMS}, and this is {platform.platform()}.")


def numbers(version: str) -> tuple:
    return tuple(map(int, version.split(".")))


def install(requirements: str, *pins: str) -> None:
    """Install the locked libraries and the project, unless that is done already."""
    wanted = (HERE / requirements).read_text() + (HERE / "pyproject.toml").read_text()
    done = ENVIRONMENT / "-".join(["installed", *Path(requirements).parts])
    if done.exists() and done.read_text() == wanted:
        return
    print("Installing Lookalike's libraries. This happens once.", file=sys.stderr)
    if not (ENVIRONMENT / "bin" / "pip").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
    locked = ("--requirement", requirements, "--editable", ".")
    # uv is several times quicker, but only pip knows of the mirrors and wheels in its settings.
    require(*PIP, "uv", *pins)
    if not succeeds(PYTHON, "-m", "uv", "pip", "install", "--quiet", "--system-certs", *locked):
        require(*PIP, *locked)
    # Where Python may not write bytecode as it goes, every import would take three times as long.
    packages = [".venv/lib", "engine", "indexer", "store", "web"]
    compiler = ["nice", PYTHON, "-W", "ignore", "-m", "compileall", "-qq", *packages]
    subprocess.run(["sh", "-c", '"$@" >/dev/null 2>&1 &', "sh", *compiler], cwd=HERE)
    done.write_text(wanted)


def install_programs() -> None:
    """Only where we may."""
    absent = [package for program, package in PROGRAMS.items() if not shutil.which(program)]
    if absent and os.geteuid() == 0 and shutil.which("apt-get"):
        require("apt-get", "update", "-qq")
        require("apt-get", "install", "-qq", "--yes", "--no-install-recommends", *absent)


def succeeds(*command: str) -> bool:
    return subprocess.run(command, cwd=HERE, stdout=sys.stderr).returncode == 0


def require(*command: str) -> None:
    if not succeeds(*command):
        sys.exit(f"Set-up failed at: {' '.join(command)}")


def run(module: str, *arguments: str) -> None:
    os.execv(PYTHON, [PYTHON, "-P", "-m", module, *arguments])


if __name__ == "__main__":
    main()
