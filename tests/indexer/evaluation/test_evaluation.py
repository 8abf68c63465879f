import json
import os
from html.parser import HTMLParser
from pathlib import PurePath
from unittest.mock import Mock

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy.spatial.distance import cdist

import indexer
from engine.methods import load_method
from engine.status import status
from indexer.cli import main
from indexer.evaluation.protocols import PROTOCOLS, Truth

CLASSES = {"red": (170, 90, 90), "green": (90, 170, 90), "blue": (90, 90, 170)}


def paint(file, colour, seed):
    """Blocks of colours near one colour: near enough to tell classes apart, but not always."""
    random = np.random.default_rng(seed)
    blocks = colour + random.normal(0, 35, 3) + random.normal(0, 30, (8, 8, 3))
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(blocks.clip(0, 255).astype(np.uint8)).resize((48, 48), 0).save(file)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    for number, (name, colour) in enumerate(CLASSES.items()):
        for i in range(12):
            paint(folder / name / ("deeper" if i == 5 else "") / f"{i:02}.png", colour, [number, i])
    paint(folder / "decoy00.png", CLASSES["red"], 9)
    return folder


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return tmp_path_factory.mktemp("index")


@pytest.fixture(autouse=True)
def default_index(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_INDEX", str(tmp_path / "default"))
    yield
    assert not (tmp_path / "default").exists()


def run(*arguments):
    return CliRunner().invoke(main, ["eval", "--jobs", "1", *map(str, arguments)])


def scores(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def brute_force(folder, queries, query_counts, classes=lambda path: {path.parts[0]}):
    """Means of P@10, R@20 and average precision, with the sieve's sum Hausdorff."""
    sieve = load_method("sieve")
    features = {
        path.relative_to(folder): sieve.describe(np.array(Image.open(path))).signature.features
        for path in folder.rglob("*.png")
    }
    rows = []
    for query in queries:
        costs = {path: cdist(features[query], other) for path, other in features.items()}
        ranking = sorted(
            costs, key=lambda path: costs[path].min(0).sum() + costs[path].min(1).sum()
        )
        hits = [bool(classes(path) & classes(query)) for path in ranking[not query_counts :]]
        at_hits = [np.mean(hits[: rank + 1]) for rank, hit in enumerate(hits) if hit]
        rows.append([np.mean(hits[:10]), sum(hits[:20]) / sum(hits), np.mean(at_hits)])
    return np.mean(rows, axis=0)


@pytest.mark.parametrize(("protocol", "names"), [("all", "*.png"), ("holidays", "00.png")])
def test_scores_equal_brute_force_overall_and_by_class(folder, index, protocol, names):
    [found] = scores(folder, "--method", "sieve", "--protocol", protocol, "--index", index)
    assert (found["method"], found["metric"], found["images"]) == ("sieve", "hausdorff-sum", 37)
    assert 0.4 < found["overall"]["map"] < 0.99
    for pattern, part in (("*", found["overall"]), ("red", found["classes"]["red"])):
        queries = [path.relative_to(folder) for path in folder.glob(f"{pattern}/**/{names}")]
        assert part["queries"] == len(queries)
        assert [part["precision"]["10"], part["recall"]["20"], part["map"]] == pytest.approx(
            brute_force(folder, queries, protocol == "all")
        )


def test_a_labels_file_gives_pictures_several_classes(folder, index, tmp_path):
    def tags(path):
        number = int(path.stem[-2:])
        return {tag for tag, step in (("even", 2), ("dritté", 3)) if number % step == 0}

    paths = [path.relative_to(folder) for path in folder.rglob("*.png")]
    rows = [f"{path};x;{'|'.join(tags(path))}".replace("/", "\\") for path in paths]
    file = tmp_path / "labels.csv"
    file.write_text("\r\n".join(["File;note;tags", *rows, "01.png;x;even", "gone.png;;"]), "cp1252")
    options = [folder, "--method=sieve", "--index", index, "--labels", file, "--split=tags"]
    assert "--field one of note, tags" in run(*options).stderr

    result = run(*options, "--field=tags", "--json")
    found, queries = json.loads(result.stdout), list(filter(tags, paths))
    assert {name: it["queries"] for name, it in found["classes"].items()} == {
        "dritté": 13,
        "even": 19,
    }
    overall = found["overall"]
    assert overall["queries"] == len(queries) == 25
    assert [overall["precision"]["10"], overall["recall"]["20"], overall["map"]] == pytest.approx(
        brute_force(folder, queries, True, tags)
    )
    for warning in "line 39 names 3 pictures", "line 40 names no picture", "when found: 12":
        assert warning in result.stderr


def test_labels_for_other_pictures_are_refused_before_any_work(folder, tmp_path):
    (tmp_path / "labels.csv").write_text("path,class\nother.jpg,cat\n")
    result = run(folder, "--labels", tmp_path / "labels.csv", "--index", tmp_path / "index")
    [line] = result.stderr.splitlines()
    assert "line 2 names no picture" in line
    assert not (tmp_path / "index").exists()


def test_each_run_is_compared_with_those_before_it(folder, index):
    metrics = ["--metric=hausdorff", "--metric=hausdorff-sum", "--metric=emd"]
    first, second, third = scores(folder, "--method=sieve", *metrics, "--index", index)
    assert (first["differences"], len(third["differences"])) == ({}, 2)
    own, gap = second["intervals"]["mAP"], second["differences"]["sieve / hausdorff"]["mAP"]
    assert own["low"] < own["mean"] == pytest.approx(second["overall"]["map"])
    assert gap["mean"] == pytest.approx(second["overall"]["map"] - first["overall"]["map"])
    assert gap["low"] < gap["mean"] < gap["high"] < gap["low"] + own["high"] - own["low"]
    # Among 37 pictures, every ranking has the same precision at 100.
    level = second["differences"]["sieve / hausdorff"]["P@100"]
    assert (level["p"], level["real"]) == (1, False)


def test_methods_meet_every_metric_and_only_the_products_own_enter_the_index(folder, index):
    methods = ["sieve", "sieve:clusters=2", "hsv"]
    options = [f"--method={method}" for method in methods] + ["--metric=emd", "--metric=hausdorff"]
    found = scores(folder, *options, "--no-map", "--protocol=ten", "--index", index)
    assert [(run["method"], run["metric"]) for run in found] == [
        (method, metric) for method in methods for metric in ("emd", "hausdorff")
    ]
    assert found[0]["overall"]["precision"] != found[2]["overall"]["precision"]
    assert {(run["overall"]["queries"], run["overall"]["map"]) for run in found} == {(30, None)}
    assert status(index).methods == ["sieve"]


def test_expansion_changes_the_ranking_that_map_is_taken_from(folder, index):
    [plain] = scores(folder, "--method=sieve", "--index", index)
    [expanded] = scores(folder, "--method=sieve", "--index", index, "--expand")
    assert expanded["overall"]["map"] != plain["overall"]["map"]


def test_a_method_is_named_with_the_parameters_that_the_index_holds(folder, tmp_path):
    indexer.build(folder, tmp_path, methods="sieve:kind=R", jobs=1)
    [found] = scores(folder, "--method=sieve", "--index", tmp_path, "--protocol=one")
    assert found["method"] == "sieve:kind=R"


def test_an_index_of_other_pictures_is_left_alone(folder, tmp_path):
    indexer.build(folder / "red", tmp_path, methods="hsv", jobs=1)
    before = status(tmp_path)
    result = run(folder, "--method=sieve", "--index", tmp_path)
    assert result.exit_code == 2
    assert "new folder" in result.stderr
    assert status(tmp_path) == before


def test_sampled_queries_follow_names_and_seed_but_not_ids():
    paths = [PurePath(f"{name}/{i}.jpg") for name in "ab" for i in range(50)]

    def drawn(paths, seed):
        return list(Truth(dict(enumerate(paths))).questions(PROTOCOLS["ten"], seed))

    assert [name[0] for name in drawn(paths, 0)] == ["a"] * 10 + ["b"] * 10
    assert drawn(paths, 0) == drawn(paths[::-1], 0) != drawn(paths, 1)


def test_a_query_that_is_left_out_needs_another_picture_to_find():
    truth = Truth(dict(enumerate(map(PurePath, ["a/100.jpg", "a/101.jpg", "b/200.jpg"]))))
    assert list(truth.questions(PROTOCOLS["holidays"], 0)) == ["a/100.jpg"]


def test_by_words_each_class_asks_for_its_name():
    truth = Truth({7: PurePath("sea_horse/1.jpg"), 8: PurePath("ant/1.jpg"), 9: PurePath("2.jpg")})
    assert list(truth.questions(PROTOCOLS["words"], 0).values()) == [
        (None, "ant", ["ant"]),
        (None, "sea horse", ["sea_horse"]),
    ]


def test_reports_keep_names_as_text_and_unreadable_files_are_named(tmp_path):
    names = ['<b>"&$\\frac{$ {{7*7}}', os.fsdecode(b"caf\xe9\x1b[2J")]
    for seed, name in enumerate(names):
        paint(tmp_path / "<i>" / name / "1.png", CLASSES["red"], seed)
    (tmp_path / "<i>" / names[0] / "broken.jpg").write_bytes(b"no picture")
    result = run(tmp_path / "<i>", "--method=hsv", "--html", tmp_path / "report.html")
    assert result.exit_code == 0, result.output
    assert names[0] in result.stdout
    assert "caf\\udce9\\x1b[2J" in result.stdout
    assert "broken.jpg" in result.stderr

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text())
    assert names[0] in texts
    assert not {"b", "i", "script", "link"} & {tag for tag, _ in tags}
    assert [attributes["src"][:5] for tag, attributes in tags if tag == "img"] == ["data:"] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "no such folder"),
        (["green/deeper"], "no sub-folders"),
        ([".", "--method=best"], "unknown method"),
        ([".", "--method=sieve:kind=Q"], "bad parameter"),
        ([".", "--metric=cosine"], "unknown metric"),
        ([".", "--protocol=words", "--method=sieve"], "cannot be searched by words"),
        ([".", "--protocol=words", "--metric=emd"], "does not go with"),
        ([".", "--field=tags"], "a --labels file"),
        ([".", "--labels=absent.csv"], "absent.csv"),
        ([".", "--html=decoy00.png"], "must end in .html"),
        ([".", "--html=nowhere/report.html"], "not a folder"),
    ],
)
def test_mistakes_get_one_line_before_any_work(folder, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    result = run(*arguments, "--index", tmp_path / "index")
    assert result.exit_code != 0
    [line] = result.stderr.splitlines()
    assert message in line
    assert not (tmp_path / "index").exists()


def test_each_progress_bar_names_what_it_counts(folder, index, monkeypatch):
    units = {}

    def bar(desc, unit, **_):
        units[desc.partition(":")[0]] = unit.strip()
        return Mock(desc=desc, n=0)

    monkeypatch.setattr("tqdm.tqdm", bar)
    scores(folder, "--method=hsv", "--index", index)
    assert (units["Searching"], units["Pairs for mAP"]) == ("queries", "pairs")
    assert units.get("Indexing", "files") == "files"


def test_one_class_cannot_be_scored(tmp_path):
    paint(tmp_path / "only" / "1.png", CLASSES["red"], 0)
    result = run(tmp_path, "--method=hsv")
    assert result.exit_code == 1
    assert "fewer than two classes" in result.stderr
