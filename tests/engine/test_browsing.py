"""Listing by date and by folder, against sorting and counting the plain listing."""

import collections
import datetime
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from store.records import Content, File
from store.writer import Writer

FOLDERS = [b"", b"2019", b"2019/Summer trip", b"2020/summer trip/day 1", b"inner/deep"]
YEARS = [1, 1850, 1969, 1970, 2019, 2019, 9999]


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dated").resolve()
    with Writer.open(folder / "index") as writer, writer.edit() as edit:
        outer, inner = (edit.add_root(bytes(folder / name)) for name in ("photos", "photos/inner"))
        for number in range(120):
            path = os.path.join(FOLDERS[number % 5], b"%d.jpg" % number)
            root = inner if path.startswith(b"inner") else outer
            taken = datetime.datetime(YEARS[number % 7], number % 3 + 1, 28)
            content = Content(number.to_bytes(16), 8, 8 - number % 2, "jpeg", taken, b"", {})
            edit.put(File(root.id, path.removeprefix(b"inner/"), 1, 0), content)
        edit.remove(7)
    return engine.open_collection(folder / "index")


def newest_first(collection, **filters):
    return sorted(collection.browse(limit=1000, **filters), key=lambda it: it.date, reverse=True)


@given(st.integers(0, 130), st.integers(0, 130), st.sampled_from([None, 8, 9]))
def test_any_run_is_a_slice_of_the_sorted_whole(collection, offset, limit, min_side):
    expected = newest_first(collection, min_side=min_side)
    found = collection.timeline(offset, limit, min_side=min_side)
    assert found.images == expected[offset : offset + limit]
    assert (found.offset, found.total) == (offset, len(expected))


def test_a_date_and_an_id_name_a_place(collection):
    for place, image in enumerate(newest_first(collection)):
        found = collection.timeline(limit=1, date=image.date, id=image.id)
        assert (found.offset, found.images) == (place, [image])
    [image] = collection.timeline(limit=1, date=datetime.datetime(2000, 1, 1)).images
    assert image.date == datetime.datetime(1970, 3, 28)


def test_months_are_counted(collection):
    images = newest_first(collection, min_side=8)
    expected = collections.Counter(image.date.isoformat()[:7] for image in images)
    assert [(it.month, it.count) for it in collection.months(min_side=8)] == list(expected.items())


def test_folders_are_found_by_any_part_of_their_paths(collection):
    every = collection.folders()
    assert len(every) == 8
    for folder in every:
        assert folder.count == len(collection.browse(limit=1000, under=folder.path))
    found = [it.path.partition("/photos/")[2] for it in collection.folders("SUMMER trip")]
    assert found == ["2019/Summer trip", "2020/summer trip", "2020/summer trip/day 1"]
