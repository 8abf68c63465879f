"""`lookalike fields` and `lookalike export`."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import engine
import indexer
from indexer.cli import main


@pytest.fixture
def run(index, folder, blot):
    indexer.build(folder, index, jobs=1)
    indexer.put("007", blot(1), index=index)
    return lambda *words: CliRunner().invoke(main, [*map(str, words), f"--index={index}"])


def fields(index):
    images = engine.open_collection(index).browse()
    return {it.key or "/".join(it.path.split("/")[-2:]): it.fields for it in images if it.fields}


def test_a_table_sets_and_removes_fields_and_tells_what_it_skipped(run, index, tmp_path):
    table = tmp_path / "table.csv"
    rows = [
        "File;brand;tags",
        "a\\1.png;Müller;x|y",
        "café.png;Acme;",
        "007;Zed;x",
        "1.png;?;",
        "z;?;",
    ]
    table.write_bytes("\r\n".join(rows).encode("cp1252"))
    outcome = run("fields", table, "--split=tags")
    assert outcome.exit_code == 1
    assert "line 5: 2 pictures' paths end in '1.png'" in outcome.stdout
    assert "line 6: the index has no picture 'z'" in outcome.stdout
    assert "windows-1252" in outcome.stderr

    table.write_text("path,brand\nphotos/a/1.png,\ncafé.png,Acme\n")
    outcome = run("fields", table, "--json")
    assert json.loads(outcome.stdout) == {"changed": 1, "unchanged": 1, "skipped": []}
    assert fields(index) == {
        "a/1.png": {"tags": ["x", "y"]},
        "b/café.png": {"brand": "Acme"},
        "007": {"brand": "Zed", "tags": ["x"]},
    }


def test_an_export_is_read_in_one_line_and_agrees_with_searches(run, index, tmp_path):
    out, collection = tmp_path / "out", engine.open_collection(index)
    assert run("export", out, "--neighbours=2").exit_code == 0
    images, vectors = pd.read_csv(out / "images.csv"), np.load(out / "vectors.npy")
    assert list(images.path) == [image.path for image in collection.browse()]
    assert (len(vectors), vectors.dtype, np.isfinite(vectors).all()) == (4, np.float32, True)
    edges = pd.read_csv(out / "neighbours.csv")
    assert list(edges["rank"]) == [1, 2] * 4
    for id, near in edges.groupby("id"):
        results = collection.search(id, k=3, exact=True).results[1:]
        assert list(near.neighbour) == [result.id for result in results]
        assert list(near.distance) == pytest.approx([result.distance for result in results])


def test_an_export_keeps_to_its_filters(run, folder, tmp_path):
    assert run("export", tmp_path / "out", "--under", folder / "b").exit_code == 0
    ids = set(pd.read_csv(tmp_path / "out/images.csv").id)
    assert len(ids) == 2
    assert set(pd.read_csv(tmp_path / "out/neighbours.csv").neighbour) == ids


def test_exported_fields_stay_text_and_can_be_read_back(run, index, tmp_path):
    given = {"formula": "=1+1", "quoted": "'@a", "cold": "-5", "id": 'a;"b"', "tags": ["=x", "y,z"]}
    indexer.update_fields("007", given, index=index)
    run("export", tmp_path / "out")
    row = pd.read_csv(tmp_path / "out/images.csv").iloc[-1]
    assert (row["fields.formula"], row["fields.cold"]) == ("'=1+1", -5)
    indexer.update_fields("007", dict.fromkeys(given), index=index)
    assert run("fields", tmp_path / "out/images.csv").exit_code == 0
    assert fields(index) == {"007": given}


def test_an_export_replaces_only_an_export(run, tmp_path):
    assert [run("export", tmp_path / "out").exit_code for _ in range(2)] == [0, 0]
    (tmp_path / "images.csv").write_text("mine")
    assert run("export", tmp_path).exit_code == 2
    assert (tmp_path / "images.csv").read_text() == "mine"
