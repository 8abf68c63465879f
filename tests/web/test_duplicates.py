"""Duplicate groups, and the background jobs that find them."""

import threading
from pathlib import Path

import pytest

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
