import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import indexer
from engine.errors import LookalikeError
from engine.imaging import encode_jpeg
from engine.status import status
from indexer.files.scan import Scan
from store.catalog import Catalog
from store.writer import Writer

pytestmark = pytest.mark.usefixtures("decoded")


def test_a_rerun_decodes_only_new_content(archive, decoded):
    touched, moved, copied, edited, deleted, _ = archive.fill(6)
    assert archive.counts() == {"added": 6}
    decoded.clear()
    os.utime(touched, (1, 1))
    moved.rename(archive.root / "moved.png")
    shutil.copy(copied, archive.root / "copy.png")
    edited.write_bytes(archive.picture(50))
    deleted.unlink()
    archive.write("new.png", 51)
    assert archive.counts() == {"added": 2, "updated": 1, "moved": 1, "removed": 1, "unchanged": 3}
    assert decoded == ["003.png", "new.png"]
    assert archive.ids() == {
        "0/000.png": 1,
        "moved.png": 2,
        "0/002.png": 3,
        "0/003.png": 4,
        "0/005.png": 6,
        "copy.png": 7,
        "new.png": 8,
    }


def test_an_unchanged_rescan_opens_and_commits_nothing(archive, monkeypatch):
    archive.fill(3)
    archive.build()
    with Catalog.open(archive.index).read() as before:
        monkeypatch.delattr("indexer.files.moves.digest_at")
        assert archive.counts([]) == {"unchanged": 3}
    with Catalog.open(archive.index).read() as after:
        assert after.revision == before.revision


def test_files_of_one_size_and_date_that_swap_names_keep_their_ids(archive):
    a, b = archive.fill(2)
    os.utime(a, (5, 5)), os.utime(b, (5, 5))
    archive.build()
    a.rename(spare := a.with_name("spare")), b.rename(a), spare.rename(b)
    assert archive.counts() == {"moved": 2}
    assert archive.ids() == {"0/000.png": 2, "0/001.png": 1}
    a.rename(b)
    assert archive.counts() == {"moved": 1, "removed": 1}
    assert archive.ids() == {"0/001.png": 2}


@pytest.mark.parametrize("copy", [shutil.copy, shutil.copy2])
def test_a_copy_does_not_take_the_id_of_an_edited_twin(archive, copy):
    a, b = archive.write("a.png", 0), archive.write("b.png", 0)
    os.utime(a, (5, 5)), os.utime(b, (5, 5))
    archive.build()
    archive.write("a.png", 1), copy(b, archive.root / "c.png")
    assert archive.counts() == {"added": 1, "updated": 1, "unchanged": 1}
    assert archive.ids() == {"a.png": 1, "b.png": 2, "c.png": 3}


@pytest.mark.parametrize(
    ("save", "ids"),
    [(shutil.copy, {"a.png": 1, "old.png": 2}), (os.rename, {"old.png": 1, "a.png": 2})],
)
def test_a_backup_is_told_from_a_move_that_makes_room(archive, save, ids):
    os.utime(a := archive.write("a.png", 0), (5, 5))
    archive.build()
    save(a, archive.root / "old.png"), archive.write("a.png", 1)
    archive.build()
    assert archive.ids() == ids


def test_a_moved_file_that_cannot_be_read_just_now_keeps_its_id(archive, monkeypatch):
    photo, _ = archive.fill(2)
    archive.build()
    photo.rename(archive.root / "moved.png")
    with monkeypatch.context() as patch:
        patch.setattr("indexer.files.moves.digest_at", lambda *_: None)
        archive.build()
    assert (archive.counts(), archive.ids()["moved.png"]) == ({"unchanged": 2}, 1)


@pytest.mark.parametrize("order", [["links", "real"], ["real", "links"]], ids="-".join)
def test_a_link_and_its_target_are_indexed_once(archive, order):
    target = archive.write("real/a.png", 0)
    (archive.root / "links").mkdir()
    (archive.root / "links/a.png").symlink_to(target)
    for name in order:
        archive.build(archive.root / name)
    assert archive.ids() == {"real/a.png": 1}
    assert (archive.build([]).warnings, archive.ids()) == ([], {"real/a.png": 1})


def test_a_link_gives_way_to_its_target_although_that_was_edited_between(archive):
    target = archive.write("real/a.png", 0)
    (archive.root / "links").mkdir()
    (archive.root / "links/a.png").symlink_to(target)
    archive.build(archive.root / "links")
    archive.write("real/a.png", 1)
    archive.build(archive.root / "real")
    assert archive.ids() == {"real/a.png": 1}


@pytest.mark.parametrize("top", ["", "Photos Library.photoslibrary"])
def test_photo_managers_previews_are_not_photos(archive, top):
    photos = [
        "Photos Library.photoslibrary/originals/0/a.png",
        "Old.photolibrary/Masters/2009/a.png",
        "Trip/Previews/a.png",
        "thumbs/a.png",
    ]
    previews = [
        "Photos Library.photoslibrary/resources/derivatives/masters/0/a.png",
        "Photos Library.photoslibrary/private/a.png",
        "Old.photolibrary/Thumbnails/a.png",
        "Lightroom/Catalog Previews.lrdata/0/a.png",
        "Shoot/CaptureOne/Cache/Proxies/a.png",
        "immich/thumbs/0b0e6a5c-1c2d-4e3f-8a9b-0c1d2e3f4a5b/0b/a.png",
        "photoprism/storage/cache/thumbnails/0/a.png",
    ]
    for seed, name in enumerate(photos + previews):
        archive.write(name, seed)
    archive.build(archive.root / top)
    assert set(archive.ids()) == {name for name in photos if name.startswith(top)}


def test_status_notes_a_jpeg_that_is_cut_short(archive):
    noise = np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8)
    path = archive.write("short.jpg", encode_jpeg(noise)[:-100])
    assert archive.counts() == {"added": 1}
    [note] = status(archive.index).notes
    assert (note.path, "cut short" in note.note) == (str(path), True)


def test_a_file_keeps_its_id_when_it_moves_to_a_root_that_is_built_alone(archive):
    archive.write("a/stays.png", 0), archive.write("b/other.png", 2)
    goes = archive.write("a/goes.png", 1)
    archive.build([archive.root / "a", archive.root / "b"])
    goes.rename(archive.root / "b/goes.png")
    assert archive.counts(archive.root / "b") == {"moved": 1, "unchanged": 1}
    assert archive.ids() == {"b/goes.png": 1, "a/stays.png": 2, "b/other.png": 3}


@pytest.mark.parametrize("order", [("", "0"), ("0", "")])
def test_overlapping_roots_index_a_file_once(archive, order):
    archive.fill(22)
    for name in order:
        archive.build(archive.root / name)
    assert len(archive.dump()) == 22
    assert archive.counts([archive.root, archive.root / "0", archive.root / "1"]) == {
        "unchanged": 22
    }
    assert archive.counts(archive.root / "1") == {"unchanged": 2}


@pytest.mark.parametrize("mount_point", [False, True])
def test_a_root_that_is_gone_or_empty_loses_nothing(archive, mount_point):
    archive.write("a/1.png", 1), archive.write("b/2.png", 2)
    archive.build([archive.root / "a", archive.root / "b"])
    (archive.root / "a").rename(archive.folder / "away")
    if mount_point:
        archive.write("a/.DS_Store", b"")
    archive.write("b/3.png", 3)
    report = archive.build([])
    assert (report.added, report.removed) == (1, 0)
    assert f"{archive.root / 'a'} (" in report.warnings[0]
    assert [(root.online, root.reason, root.images) for root in status(archive.index).roots] == [
        (False, "empty" if mount_point else "missing", 1),
        (True, None, 2),
    ]


def test_a_build_whose_drive_goes_midway_is_unfinished(archive):
    class Unplugger(indexer.Listener):
        def advance(self, stage, done, total):
            if stage == "Indexing" and done and archive.root.exists():
                archive.root.rename(archive.folder / "away")

    archive.fill(200)
    assert archive.build(listener=Unplugger()).postponed
    assert status(archive.index).unfinished


def test_a_root_whose_photos_are_all_gone_says_so(archive):
    [photo] = archive.fill(1)
    archive.write("notes.txt", b"")
    archive.build()
    photo.unlink()
    archive.build()
    assert [(it.online, it.reason) for it in status(archive.index).roots] == [
        (False, "no pictures")
    ]
    archive.write("new.png", 1)
    archive.build()
    assert [(it.online, it.images) for it in status(archive.index).roots] == [(True, 1)]


def test_a_drive_within_a_root_loses_nothing_when_it_is_unmounted(archive, monkeypatch):
    archive.write("drive/1.png", 1), archive.write("2.png", 2)
    walk = Scan.__iter__
    with monkeypatch.context() as patch:
        patch.setattr(Scan, "__iter__", lambda scan: scan.mounts.append(b"drive") or walk(scan))
        archive.build()
    (archive.root / "drive/1.png").unlink()
    for _ in range(2):
        assert "not mounted" in archive.build().warnings[0]
    assert indexer.forget(archive.root / "drive", archive.index) == 1
    assert archive.build().warnings == []


def test_an_unreadable_folder_loses_nothing(archive, monkeypatch):
    archive.fill(22)
    archive.build()
    scandir = os.scandir

    def refuse(path):
        if os.fsdecode(path).endswith("photos/1"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    (archive.root / "0/000.png").unlink()
    report = archive.build()
    assert (report.removed, len(archive.ids())) == (1, 21)
    assert "(Permission denied), and kept its 2" in report.warnings[0]
    assert "photos/1 (Permission denied)" in status(archive.index).roots[0].warnings[0]


@pytest.mark.parametrize("typo", ["no such folder", ""])
def test_a_mistyped_folder_is_named_and_the_others_carry_on(archive, typo):
    archive.fill(1)
    with pytest.raises(LookalikeError, match="no such folder"):
        archive.build(typo)
    assert not archive.index.exists()
    report = archive.build([typo, archive.root])
    assert (report.added, len(report.missing)) == (1, 1)


def test_litter_links_and_pipes_are_passed_over(archive):
    archive.index = archive.root / "index"
    litter = [
        ".hidden.png",
        "._a.png",
        ".git/a.png",
        "@eaDir/a.png",
        "$RECYCLE.BIN/a.png",
        "#recycle/a.png",
    ]
    for seed, name in enumerate([*litter, "index/a.png", "../outside/far.png"]):
        archive.write(name, seed)
    wanted = ["a.JPG", "b.jpeg", "c.jfif", "folder.jpg/d.png"]
    for name in [*wanted, "a.mov", "b.MOV", "README"]:
        archive.write(name, 9)
    links = {"loop": ".", "up": "..", "self.png": "self.png", "dangling.png": "gone.png"}
    for name, target in (links | {"twin.png": "a.JPG", "near.png": "../outside/far.png"}).items():
        (archive.root / name).symlink_to(target)
    os.mkfifo(archive.root / "pipe.jpg")
    report = archive.build()
    assert (list(archive.ids()), report.failed) == ([*wanted, "near.png"], [])
    assert report.skipped == status(archive.index).skipped == {".mov": 2, "(none)": 1}
    assert ["photos/up " in warning for warning in report.warnings] == [True]


@pytest.mark.parametrize(
    ("folder", "pattern", "left"),
    [
        ("", "*.gif", "a/raw/1.png raw/2.png"),
        ("", "raw/", "a/3.gif"),
        ("", "*/raw/*", "a/3.gif"),
        ("", "/raw", "a/3.gif a/raw/1.png"),
        ("", "{root}/a", "raw/2.png"),
        ("", "*photos*", "a/3.gif a/raw/1.png raw/2.png"),
        ("", "*", ""),
        ("a", "raw", "a/3.gif raw/2.png"),
    ],
)
def test_exclusions_apply_and_are_remembered(archive, folder, pattern, left):
    for seed, name in enumerate(["a/raw/1.png", "raw/2.png", "a/3.gif"]):
        archive.write(name, seed)
    archive.build()
    archive.build(archive.root / folder, exclude=pattern.format(root=archive.root))
    assert list(archive.ids()) == left.split()
    assert archive.build([]).added == 0
    indexer.forget(index=archive.index, exclude=status(archive.index).roots[0].exclude)
    archive.build([])
    assert len(archive.ids()) == 3


def test_relocate_follows_a_drive_and_refuses_a_wrong_guess(archive, decoded):
    archive.fill(3)
    archive.build()
    ids, old = archive.ids(), archive.root
    archive.root = Path(shutil.copytree(old, archive.folder / "mounted"))
    shutil.rmtree(old)
    with pytest.raises(LookalikeError, match="not in"):
        indexer.relocate(old, archive.folder, archive.index)
    assert indexer.relocate(old, archive.root, archive.index) == 3
    assert (archive.ids(), archive.counts([]), len(decoded)) == (ids, {"unchanged": 3}, 3)


def test_a_root_that_became_a_link_is_followed(archive):
    archive.fill(2)
    archive.build()
    archive.root.rename(archive.folder / "bigger disk")
    archive.root.symlink_to("bigger disk")
    assert archive.counts([]) == archive.counts() == {"unchanged": 2}
    assert len(status(archive.index).roots) == 1


def test_forgetting_a_root_leaves_the_others_and_the_photos(archive):
    photo, _ = archive.write("a/1.png", 1), archive.write("ab/2.png", 2)
    archive.write("a/bad.png", b"bad")
    archive.build([archive.root / "a", archive.root / "ab"])
    with pytest.raises(LookalikeError, match="not an indexed folder"):
        indexer.forget(archive.root, archive.index)
    assert indexer.forget(archive.root / "a", archive.index) == 1
    assert (archive.counts([]), status(archive.index).failed) == ({"unchanged": 1}, [])
    assert photo.exists()


def test_folders_and_an_exclusion_are_forgotten_together(archive):
    for seed, folder in enumerate("abc"):
        archive.write(f"{folder}/1.png", seed)
    archive.build(exclude="*.gif")
    drives = [archive.root / "a", archive.root / "b"]
    with Writer.open(archive.index) as writer, writer.edit() as edit:
        edit.update_root(replace(edit.roots()[0], mounts=(b"a", b"b")))
    for drive in drives:
        (drive / "1.png").unlink()
    assert indexer.forget(drives, archive.index, exclude="*.gif") == 2
    with Catalog.open(archive.index).read() as view:
        [root] = view.roots()
    assert (root.exclude, root.mounts) == ((), ())


def test_a_bad_file_is_recorded_and_left_alone_until_it_changes(archive, decoded):
    path, _ = archive.fill(2)
    archive.build()
    path.write_bytes(archive.picture(7)[:900])
    assert archive.counts() == {"removed": 1, "unchanged": 1, "failed": 1}
    [failure] = status(archive.index).failed
    assert (failure.path, "cut short" in failure.reason) == (str(path), True)
    decoded.clear()
    assert (archive.build().still_failed, decoded) == (1, [])
    assert archive.counts(retry=True) == {"unchanged": 1, "failed": 1}
    path.write_bytes(archive.picture(7))
    assert (archive.build().added, status(archive.index).failed) == (1, [])


def test_verify_tells_what_became_of_the_files(archive):
    gone, edited, rotten, touched = archive.fill(4)
    archive.build()
    assert indexer.verify(archive.index, deep=True).sound
    gone.unlink(), edited.write_bytes(archive.picture(8)), os.utime(touched, (1, 1))
    times = rotten.stat().st_atime_ns, rotten.stat().st_mtime_ns
    rotten.write_bytes(archive.picture(9)), os.utime(rotten, ns=times)
    verdict = indexer.verify(archive.index, deep=True)
    assert verdict.missing + verdict.changed + verdict.corrupted == [
        *map(str, (gone, edited, rotten))
    ]
