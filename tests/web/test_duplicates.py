"""Duplicate groups, and the background jobs that find them."""

import shutil
import threading
from pathlib import Path

import pytest
from PIL import Image

import indexer
from web import jobs


def names(images):
    return [Path(image["path"]).name for image in images]


def test_groups_come_once_they_are_found(api):
    while (reply := api("duplicates", format="jpeg")).status_code == 202:
        assert set(reply.json()) == {"stage", "done", "total"}
    [group] = reply.json()["groups"]
    assert sorted(names(group[:2])) == ["coffee again.jpg", "coffee.jpg"]
    assert names(group[2:]) == ["coffee small.jpg"]
    assert reply.json()["current"]


def test_known_tells_copies_from_new_pictures(api, photos, uploads):
    assert api("known", image=photos / "rocket.jpg").json()["identical"]
    resized = api("known", image=uploads / "cat.jpg").json()
    assert (names(resized["copies"]), resized["identical"]) == (["chelsea.jpg"], False)
    assert api("known", image=uploads / "brick.png").json()["copies"] == []
    assert api("known", image=uploads / "notes.jpg").status_code == 400


@pytest.fixture
def archive(own_photos, tmp_path):
    """Four photos, each with an identical file and a small copy."""
    for path in list(own_photos.iterdir()):
        shutil.copy(path, path.with_stem(f"{path.stem} again"))
        Image.open(path).reduce(2).save(path.with_stem(f"{path.stem} small"))
    indexer.build(own_photos, tmp_path / "index", jobs=1)
    return tmp_path / "index"


def listed(client, **query):
    while True:
        reply = client.get("/api/duplicates", query_string=query)
        if reply.status_code != 202 and reply.json["current"]:
            return reply.json


def test_an_archive_is_cleaned_and_the_list_stays_true(archive, own_photos, client_of):
    client, before = client_of(archive), sorted(own_photos.iterdir())
    first = listed(client, limit=2)
    assert [it["roles"] for it in first["details"]] == [["best", "identical", "resaved"]] * 2
    assert (first["total"], first["spares"]) == (4, 8)

    best, *spares = first["groups"][0]
    choice = {"keeper": best["id"], "ids": [image["id"] for image in spares]}
    versions = [image["version"] for image in (best, *spares)]
    stale = client.post("/api/duplicates/remove", json=choice | {"versions": ["0", *versions[1:]]})
    assert (stale.status_code, sorted(own_photos.iterdir())) == (409, before)
    moves = client.post("/api/duplicates/remove", json=choice | {"versions": versions}).json
    assert (
        moves["space"]
        == first["details"][0]["space"]
        == client.get("/api/duplicates/removed").json["space"]
    )
    rest = listed(client, start=first["next"])
    assert (len(rest["groups"]), rest["total"], rest["next"]) == (2, 3, None)
    assert (
        client.post("/api/duplicates/remove-all", json={"plan": first["plan"]}).status_code == 409
    )

    best, twin, small = rest["groups"][0]
    mark = {"id": small["id"], "others": [best["id"], twin["id"]]}
    assert client.post("/api/duplicates/distinct", json=mark).status_code == 200
    assert listed(client, keep=twin["id"])["groups"][-1] == [twin, best]
    Path(best["path"]).rename(away := own_photos.parent / "away")
    now = listed(client)
    assert (now["groups"][-1], now["details"][-1]["missing"]) == ([twin, best], [False, True])
    away.rename(best["path"])
    assert (now := listed(client))["details"][-1]["missing"] == [False, False]

    assert (
        len(client.post("/api/duplicates/remove-all", json={"plan": now["plan"]}).json["moved"])
        == 5
    )
    assert client.post("/api/duplicates/restore", json={"paths": []}).json["moved"] == []
    assert len(client.post("/api/duplicates/restore", json={}).json["moved"]) == 7
    assert sorted(own_photos.iterdir()) == before
    assert listed(client)["spares"] == 7


@pytest.mark.parametrize("route", ["remove", "remove-all", "restore", "distinct"])
def test_neither_a_public_server_nor_another_site_may_clean_up(index, client_of, route):
    path, foreign = f"/api/duplicates/{route}", {"Origin": "https://example.org"}
    assert client_of(index, public=True).post(path, json={}).status_code == 403
    assert client_of(index).post(path, json={}, headers=foreign).status_code == 403


def test_a_slow_job_shows_progress_and_holds_others_back(monkeypatch):
    reported, release = threading.Event(), threading.Event()

    def slow(report):
        report("Comparing", 1, 2)
        reported.set()
        release.wait()
        return "first"

    queue = jobs.Jobs()
    monkeypatch.setattr(jobs, "_PATIENCE_SECONDS", 0)
    queue.latest("a", lambda: 1, slow)
    reported.wait()
    other = queue.latest("b", lambda: 1, lambda _: "second")
    assert (other.outcome.done(), other.progress) == (False, ("Comparing", 1, 2))

    monkeypatch.setattr(jobs, "_PATIENCE_SECONDS", 60)
    release.set()
    assert queue.latest("a", lambda: 1, slow).outcome.result() == "first"
    assert queue.latest("b", lambda: 1, lambda _: "second").outcome.result() == "second"


def test_an_outcome_is_kept_until_the_index_changes(monkeypatch):
    monkeypatch.setattr(jobs, "_PATIENCE_SECONDS", 60)
    queue = jobs.Jobs()
    assert queue.latest("a", lambda: 1, lambda _: "old").outcome.result() == "old"
    assert queue.latest("a", lambda: 1, lambda _: "new").outcome.result() == "old"
    assert queue.latest("a", lambda: 2, lambda _: "new").outcome.result() == "new"
    with pytest.raises(ZeroDivisionError):
        queue.latest("a", lambda: 3, lambda _: 1 / 0).outcome.result()
    assert queue.latest("a", lambda: 3, lambda _: "mended").outcome.result() == "mended"
