import json
import os

import pytest
from click.testing import CliRunner

from indexer.cli import main

NAMES = [
    "a b.png",
    '"it\'s".png',
    "line\nbreak.png",
    "写真.png",
    os.fsdecode(b"caf\xe9.png"),
    "-r.png",
]


@pytest.fixture
def run(archive, decoded):
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [*map(str, arguments), "--index", str(archive.index)])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run


def test_any_name_survives_building_and_listing(archive, run):
    bad = sorted(str(archive.write(f"bad/{name}", b"?")) for name in NAMES)
    for seed, name in enumerate(NAMES):
        archive.write(name, seed)
    report = run("build", archive.root, "--method", "hsv", "--json")
    assert sorted(failure["path"] for failure in report.pop("failed")) == bad
    assert report == {"added": 6, "updated": 0, "moved": 0, "removed": 0, "unchanged": 0}
    assert set(archive.ids()) == set(NAMES)
    status = run("status", "--json")
    assert (status["images"], status["methods"], status["building"]) == (6, ["hsv"], None)
    assert sorted(failure["path"] for failure in status["failed"]) == bad
    assert len(run("status").splitlines()) == 4 + len(NAMES)


def test_the_upkeep_of_a_drive(archive, run):
    archive.fill(2)
    assert "2 added" in run("build", archive.root, "--method", "hsv")
    moved = archive.root.rename(archive.folder / "moved")
    assert "kept its 2" in run("build")
    assert "offline" in run("status")
    assert run("relocate", archive.root, moved, "--json") == {"moved": 2}
    assert "sound" in run("verify")
    (moved / "0/000.png").unlink()
    assert "Missing" in run("verify", status=1)
    assert "no such folder" in run("build", moved, archive.root, status=1)
    assert run("forget", moved, "--json") == {"removed": 1}


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("status", 1), ("verify", 1), ("forget x", 1), ("build typo", 1), ("build", 2), ("forget", 2)],
)
def test_errors_are_one_line_and_make_no_index(archive, run, arguments, status):
    assert len(run(*arguments.split(), status=status).splitlines()) == 1
    assert not archive.index.exists()
