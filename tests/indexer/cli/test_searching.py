import json
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from indexer.cli import main

CAT = "chelsea", 1


@pytest.fixture
def run(album):
    def run(*words, index=album.index, **options):
        return CliRunner().invoke(main, [*map(str, words), "--index", str(index)], **options)

    return run


def lines(outcome):
    return [json.loads(line) for line in outcome.stdout.splitlines()]


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("-k 3 --offset 2 --metric hausdorff", {"k": 3, "offset": 2, "metric": "hausdorff"}),
        ("--box 10,10,90,90 --explain", {"box": (10, 10, 90, 90), "explain": True}),
        ("--like 4 --like 5 --unlike 30", {"like": [4, 5], "unlike": [30]}),
        ("--expand --after 2012-01-01", {"expand": True, "after": "2012-01-01"}),
        ("--exact --part --max-distance 1", {"exact": True, "part": True, "max_distance": 1}),
    ],
)
def test_search_answers_as_python_does(album, run, words, options):
    (printed,) = lines(run("search", album.paths[CAT], *words.split(), "--json"))
    answer = msgspec.json.encode(album.collection.search(album.paths[CAT], **options))
    assert printed | {"timing_ms": 0} == json.loads(answer) | {"timing_ms": 0}
    assert set(printed["timing_ms"]) == {"describe", "shortlist", "rerank"}


def test_each_image_keeps_its_line_when_one_is_bad(album, run):
    outcome = run("search", "-", "absent.jpg", 7, "--json", input=album.paths[CAT].read_bytes())
    piped, absent, by_id = lines(outcome)
    assert (piped["results"][0]["id"], by_id["results"][0]["id"]) == (album.ids[CAT], 7)
    assert "absent.jpg" in absent["error"]
    assert outcome.exit_code == 1


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("1 -k many", 2),
        ("--colour mauve", 2),
        ("1 -k 2 -k 3", 2),
        ("", 2),
        ("999", 1),
        ("x.jpg", 1),
    ],
)
def test_an_error_is_one_line(run, words, status):
    outcome = run("search", *words.split(), "--json")
    assert (outcome.exit_code, outcome.stdout, outcome.stderr.count("\n")) == (status, "", 1)


def test_describe_needs_no_index_and_writes_full_size_labels(album, run, tmp_path):
    turned, labels, overlay = tmp_path / "turned.jpg", tmp_path / "l.png", tmp_path / "o.jpg"
    (exif := Image.Exif())[0x112] = 6
    Image.open(album.paths[CAT]).save(turned, exif=exif)
    words = "describe", turned, "--labels", labels, "--overlay", overlay, "--json"
    for _ in range(2):  # its own drawings may be replaced
        (printed,) = lines(run(*words, index=tmp_path / "none"))
    assert printed["features"] == album.collection.describe(turned).features
    assert (Image.open(labels).mode, Image.open(labels).size) == ("I;16", (270, 390))
    assert np.unique(Image.open(labels)).tolist() == list(range(len(printed["weights"])))
    assert Image.open(overlay).size == (270, 390)


@pytest.mark.parametrize("words", ["describe --overlay", "describe --labels", "search --picture"])
def test_a_drawing_never_replaces_a_photo(album, run, words):
    photo = album.paths["coffee", 0]
    before = photo.read_bytes()
    assert run(*words.split(), photo, photo).exit_code == 2
    assert photo.read_bytes() == before


def test_a_drawing_in_a_missing_folder_is_refused_before_the_search(album, run, tmp_path):
    outcome = run("search", album.paths[CAT], "--picture", tmp_path / "typo" / "why.png")
    assert (outcome.exit_code, outcome.stdout) == (2, "")


def test_recall_tells_a_short_shortlist_from_a_full_one(run):
    words = "recall", "-k", 10, "--shortlist", 2, "--shortlist", 36, "--queries", 12, "--json"
    short, full, exact = lines(run(*words))
    assert short["recall"] < full["recall"] == exact["recall"] == 1


@pytest.mark.parametrize("words", [["--help"], ["status"]])
def test_quick_commands_import_nothing_heavy(album, words):
    command = [sys.executable, "-X", "importtime", "-m", "indexer", *words]
    command += ["--index", album.index] * (words == ["status"])
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"numba", "faiss", "ot", "scipy", "flask", "torch"}
