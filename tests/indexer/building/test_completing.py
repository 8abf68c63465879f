"""Pictures that lack keypoints or a method, whether they are in folders or kept under keys."""

import threading

import pytest

import indexer
from engine.imaging import decode, encode_jpeg
from engine.keypoints import detect
from engine.methods import load_method
from engine.status import status
from indexer.building import publishing
from indexer.building.methods import choose_methods
from indexer.workers.describing import describe
from store.catalog import Catalog
from store.records import KEYPOINTS, File
from store.writer import Writer
from tests.waiting import wait_for

pytestmark = pytest.mark.usefixtures("decoded")


def content_of(data):
    return describe(data, {"hsv": load_method("hsv")})


def put(index, pictures):
    contents = {key: content_of(data) for key, data in pictures.items()}
    with Writer.shared(index).edit() as edit:
        edit.add_method("hsv", choose_methods({}, ["hsv"])["hsv"])
        for key, data in pictures.items():
            edit.put_item(key, data, contents[key], {})


def published(index, name):
    with Catalog.open(index).read() as view:
        return view.snapshot(name) and view.snapshot(name).details.images


def test_an_older_index_gains_keypoints_from_its_files_or_else_thumbnails(archive, decoded):
    paths = [archive.write(f"{name}/a.png", archive.picture(0, side=200)) for name in "ab"]
    with Writer.open(archive.index) as writer, writer.edit() as edit:
        edit.add_method("hsv", choose_methods({}, ["hsv"])["hsv"])
        for path in paths:
            root, found = edit.add_root(bytes(path.parent)), path.stat()
            file = File(root.id, b"a.png", found.st_size, found.st_mtime_ns, found.st_ctime_ns)
            edit.put(file, content_of(path.read_bytes())._replace(keypoints=None, width=1))
    pixels = decode(paths[0]).pixels
    paths[1].parent.rename(archive.folder / "away")
    assert status(archive.index).keypoints == 0

    assert (archive.counts([]), decoded) == ({"updated": 2}, ["a.png", ""])
    (record, online), (_, offline) = archive.dump()
    assert (online.keypoints, record.width) == (detect(pixels).pack(), 200)
    assert offline.keypoints == detect(decode(encode_jpeg(pixels)).pixels).pack()
    assert status(archive.index).keypoints == published(archive.index, KEYPOINTS) == 2
    assert archive.counts([]) == {"unchanged": 1}


def test_keyed_pictures_gain_a_method_in_an_index_with_no_folder(archive):
    put(archive.index, {"a": archive.picture(0), "b": archive.picture(1)})
    assert archive.counts([], methods="sieve") == {"updated": 2}
    assert status(archive.index).coverage == {"hsv": 2, "sieve": 2}
    assert published(archive.index, "sieve") == 2


def test_no_scan_and_no_forgetting_touches_a_keyed_picture(archive):
    archive.index = archive.root / "index"
    put(archive.index, {"a": archive.picture(0)})
    [before] = archive.dump()
    twin, _ = archive.fill(2)
    assert archive.counts() == {"added": 2}
    twin.unlink()
    assert archive.counts() == {"removed": 1, "unchanged": 1}
    assert indexer.forget(archive.root, archive.index) == 1
    assert archive.dump() == [before]


def test_puts_are_published_by_a_child_process(archive):
    put(archive.index, {str(seed): archive.picture(seed) for seed in range(99)})
    threads = threading.active_count()
    publishing.publish_soon(Catalog.open(archive.index))
    assert threading.active_count() == threads
    put(archive.index, {"one more": archive.picture(99)})
    with Writer.open(archive.index):  # a build, which would publish them itself
        publishing.publish_soon(Catalog.open(archive.index))
        assert threading.active_count() == threads
    publishing.publish_soon(Catalog.open(archive.index))
    wait_for(lambda: published(archive.index, "hsv") == published(archive.index, KEYPOINTS) == 100)
