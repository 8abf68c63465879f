import csv
import json
import os
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner

from indexer.cli import main

AWKWARD = '=1+1;@x,"y"\n<img src=x onerror=alert(1)>写真.jpg'
NOT_UTF8 = os.fsdecode(b"caf\xe9.jpg")


@pytest.fixture
def collection(indexed, photo):
    cat = photo("chelsea.png")
    return indexed(
        {AWKWARD: cat.reduce(2), "a.jpg": cat, NOT_UTF8: cat, "b": photo("coins.png")}
    ).collection


@pytest.fixture
def run(collection):
    def run(*arguments, status=0, input=None):
        arguments = ["duplicates", *map(str, arguments), "--index", str(collection.folder)]
        result = CliRunner().invoke(main, arguments, input=input)
        assert result.exit_code == status, result.output
        return result

    return run


class Sheet(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.pictures, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        if tag == "img":
            self.pictures.append(dict(attributes)["src"])

    def handle_data(self, data):
        self.text += data


def test_every_report_holds_the_group_and_names_stay_text(run, collection, tmp_path):
    folder = collection.folder.parent
    paths = [str(folder / name) for name in ("a.jpg", NOT_UTF8, AWKWARD)]
    result = run("--json", "--csv", tmp_path / "out.csv", "--html", tmp_path / "out.html")
    assert json.loads(result.stdout) == {"paths": paths, "roles": ["best", "identical", "resaved"]}

    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["role"] for row in rows] == ["best", "identical", "resaved"]
    assert (rows[2]["path"], rows[2]["width"]) == (paths[2], "226")
    assert not any(cell.startswith(tuple("=+-@\t\r")) for row in rows for cell in row.values())

    sheet = Sheet(tmp_path / "out.html")
    assert [source[:15] for source in sheet.pictures] == ["data:image/jpeg"] * 3
    assert AWKWARD in sheet.text

    lines = run().stdout.splitlines()
    assert [line.split()[0] for line in lines if line] == [
        "best",
        "identical",
        "resaved",
        "Groups:",
    ]
    assert all(map(os.path.exists, paths))


def test_a_folder_is_compared_with_the_index(run, collection, photo, tmp_path):
    (card := tmp_path.resolve() / "card").mkdir()
    (card / "1.jpg").write_bytes((collection.folder.parent / "b").read_bytes())
    photo("coins.png").rotate(90, expand=True).save(card / "2.png")
    photo("rocket.jpg").save(card / "3.png")
    (card / "4.jpg").write_bytes(b"?")
    os.mkfifo(card / "5.jpg")
    result = run("--against", card, "--json", "--html", tmp_path / "out.html")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["status"] for line in lines] == ["identical", "edited", "new", "unreadable"]
    coins = [str(collection.folder.parent / "b")]
    assert [line["paths"] for line in lines] == [coins, coins, [], []]
    assert len(Sheet(tmp_path / "out.html").pictures) == 5


def test_remove_asks_and_restore_undoes_it(run, collection):
    def names():
        return sorted(os.path.basename(image.path) for image in collection.browse())

    before = names()
    for answer in ("n\n", ""):
        assert (
            f"(keeping {collection.folder.parent}/a.jpg)"
            in run("--remove", input=answer, status=1).stdout
        )
        assert names() == before
    assert "Removed: 2" in run("--remove", input="y\n").stdout
    assert names() == ["a.jpg", "b"]
    assert len(json.loads(run("--restore", "--json").stdout)["moved"]) == 2
    assert len({"a.jpg", NOT_UTF8, AWKWARD} & set(names())) == 3


def test_the_user_picks_the_keeper_and_what_else_goes(run, collection):
    folder = collection.folder.parent
    run("--remove", "--yes", "--also", folder / "b", status=2)
    result = run(
        "--remove", "--yes", "--json", "--keep", folder / AWKWARD, "--also", folder / "a.jpg"
    )
    assert json.loads(result.stdout)["moved"] == [str(folder / "a.jpg")]


def test_a_stale_index_and_a_folder_that_matches_itself_are_pointed_out(run, collection):
    (collection.folder.parent / "a.jpg").unlink()
    assert "a.jpg, are no longer there" in run().stderr
    assert "match themselves" in run("--against", collection.folder.parent).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "--against typo",
        "--csv typo/a.csv",
        "--html a.JPG",
        "--against . --remove",
        "--restore --under .",
        "--yes",
        "--prefer typo",
        "--under typo",
        "--csv a.txt --html a.txt",
    ],
)
def test_wrong_usage_gets_one_line(run, arguments):
    assert len(run(*arguments.split(), status=2).stderr.splitlines()) == 1


def test_a_report_does_not_replace_the_index(run, collection):
    assert "is not a spreadsheet" in run("--csv", collection.folder / "data.mdb", status=2).stderr


def test_a_report_does_not_follow_a_link_onto_a_photo(run, collection, tmp_path):
    photo, link = collection.folder.parent / "a.jpg", tmp_path / "out.csv"
    before = photo.read_bytes()
    link.symlink_to(photo)
    assert "names a picture" in run("--csv", link, status=2).stderr
    assert photo.read_bytes() == before
