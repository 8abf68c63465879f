import csv
import json
import shutil
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from indexer.cli import main
from store.writer import Writer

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


def test_a_search_imports_only_what_it_needs(album):
    command = [sys.executable, "-X", "importtime", "-m", "indexer", "search", "1"]
    for _ in range(2):  # the first may compile
        log = subprocess.run(
            [*command, "--index", album.index], capture_output=True, text=True, check=True
        )
    imported = {line.rpartition("|")[2].strip() for line in log.stderr.splitlines()}
    assert "faiss" in imported
    assert not imported & {"ot", "scipy.linalg", "scipy.sparse", "skimage", "flask", "onnxruntime"}


def test_a_word_that_is_no_file_points_to_text(run):
    assert "--text 'dog'" in run("search", "dog").stderr
    assert "--text" not in run("search", "dog.jpg").stderr


def test_a_folder_is_a_query_for_each_picture_and_text_stays_text(album, run, tmp_path):
    index = shutil.copytree(album.index, tmp_path / "index")
    with Writer.shared(index).edit() as edit:
        edit.set_fields(album.ids[CAT], {"note": "=1+1", "tags": ["a", "b;c"]})
    folder, table = album.root / "chelsea", tmp_path / "found.csv"
    printed = lines(run("search", folder, "-k", 2, "--csv", table, "--json", index=index))
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert [line["query"] for line in printed] == sorted(map(str, folder.iterdir()))
    assert [row["path"] for row in rows] == [
        it["path"] for line in printed for it in line["results"]
    ]
    assert [rows[2][name] for name in ("rank", "fields.note", "fields.tags")] == [
        "1",
        "'=1+1",
        '["a", "b;c"]',
    ]


@pytest.mark.parametrize("words", ["search 1 --csv", "duplicates --csv", "duplicates --html"])
def test_a_report_replaces_only_its_own_kind(run, words, tmp_path):
    others = {"a.xmp": b"<?xpacket?>", "a.ppm": b"P3 1 1 255 0 0 0", "notes": b"my notes"}
    for name, content in others.items():
        (tmp_path / name).write_bytes(content)
        (link := tmp_path / f"link-{name}.{words.rpartition('--')[2]}").symlink_to(tmp_path / name)
        for target in (tmp_path / name, link):
            assert run(*words.split(), target).exit_code == 2
        assert (tmp_path / name).read_bytes() == content
    assert [run(*words.split(), tmp_path / "report.txt").exit_code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("crash", ["os.abort()", "ctypes.string_at(8)", "cut_file()[-1]"])
def test_a_crash_says_what_to_do(crash, tmp_path):
    script = f"""
import ctypes, mmap, os, engine.status, indexer.cli
def cut_file():
    file = open("mapped", "w+b")
    file.truncate(1 << 16)
    mapped = mmap.mmap(file.fileno(), 0)
    file.truncate(0)
    return mapped
engine.status.status = lambda _: {crash}
indexer.cli.main(["status"])
"""
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (ended.returncode, ended.stderr.count(b"\n")) == (1, 1)
    assert b"lookalike verify" in ended.stderr
