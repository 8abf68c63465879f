"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import indexer
from benchmarks.servers import gunicorn
from indexer.cli import main
from indexer.samples import copy_samples

PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    indexer.build(copy_samples(folder / "photos"), index=folder / "index", jobs=1)
    return folder


@pytest.fixture(scope="module")
def server(home):
    with gunicorn(home / "index", LOOKALIKE_WRITE_TOKEN="SECRET") as running:
        yield running


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda it: it.name
)
def test_the_examples_run(page, home, server, tmp_path, monkeypatch):
    shutil.copytree(home / "index", tmp_path / "index")
    (tmp_path / "photos").symlink_to(home / "photos")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOOKALIKE_INDEX", str(tmp_path / "index"))
    names = {"__name__": "example"}
    text = page.read_text().replace("http://127.0.0.1:8000", server.url)
    for language, code in EXAMPLE.findall(text):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *words = shlex.split(line, comments=True)
            if program == "lookalike":
                outcome = CliRunner().invoke(main, words, catch_exceptions=False)
                assert outcome.exit_code == 0, f"{line}\n{outcome.output}"
            else:
                assert program == "curl", line
                subprocess.run([program, *words], check=True, env=os.environ | {"no_proxy": "*"})


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
            assert anchor in slugs, f"{path}#{anchor}"
