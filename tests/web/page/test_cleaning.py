"""Cleaning up, with files that really move."""

import re
import shutil

from PIL import Image
from playwright.sync_api import expect

import indexer
from benchmarks.servers import gunicorn


def test_from_copies_to_none_and_back(visit, own_photos, tmp_path, assert_accessible):
    backup = own_photos / "old" / "backup"
    backup.mkdir(parents=True)
    for name in ("coffee.jpg", "rocket.jpg"):
        shutil.copy2(own_photos / name, backup)
    Image.open(own_photos / "astronaut.jpg").crop((30, 30, 350, 330)).save(backup / "cut.jpg")
    indexer.build(own_photos, tmp_path / "index", jobs=1)

    def files():
        return sorted(path.name for path in backup.iterdir())

    with gunicorn(tmp_path / "index", "--threads=8", "--timeout=300") as server:
        page = visit(f"?view=duplicates&under={backup}", url=server.url, refusals=["ERR_"])
        groups = page.locator(".group")
        coffee, cut = (groups.filter(has_text=name) for name in ("coffee.jpg", "cut.jpg"))
        expect(groups).to_have_count(3)  # though every original lies outside the folder
        page.get_by_role("button", name="Remove in backup").click()
        expect(coffee.locator(".caption")).to_contain_text(["in photos", "in photos/old/backup"])
        expect(coffee.locator(".badge")).to_have_text(["Keeper", "Identical", "Spare"])
        expect(cut.locator(".badge")).to_have_text(["Keeper", "Edited"])
        assert_accessible(page)

        cut.locator(".tile").last.click()
        viewer = page.locator("#viewer")
        expect(viewer.locator("figcaption")).to_contain_text(["astronaut.jpg", "cut.jpg"])
        viewer.get_by_role("button", name="Full size").click()
        for pane in viewer.locator(".pane").all():
            assert pane.locator(".picture").bounding_box()["width"] == 384
        viewer.get_by_role("button", name="Not a copy").click()
        expect(groups).to_have_count(2)
        page.get_by_role("button", name="Undo").click()
        expect(groups).to_have_count(3)

        coffee.get_by_role("button", name="Keep this").click()
        expect(coffee.locator(".caption").first).to_contain_text("old/backup")
        coffee.get_by_role("button", name="Set aside 1 spare").click()
        expect(groups).to_have_count(2)
        assert "coffee.jpg" in files()
        assert not (own_photos / "coffee.jpg").exists()

        page.get_by_role("button", name="Set aside all").click()
        page.locator("#question").get_by_role("button", name="Set aside").click()
        expect(groups).to_have_count(1)
        assert files() == ["coffee.jpg", "cut.jpg"]
        page.get_by_role("button", name="Undo").click()
        expect(groups).to_have_count(2)
        page.get_by_role("button", name="1 file set aside").click()
        page.get_by_role("button", name="Bring all back").click()
        expect(groups).to_have_count(3)
        assert (own_photos / "coffee.jpg").exists()

        (own_photos / "rocket.jpg").unlink()
        page.reload()
        expect(groups.filter(has_text="rocket.jpg").locator(".badge").last).to_have_text("Missing")
        page.get_by_role("button", name="Similar shots").click()
        expect(page.get_by_role("button", name="Similar shots", pressed=True)).to_be_visible()
        expect(page.locator(".badge.spare")).to_have_count(0)
        page.close()


def test_a_visitor_who_may_not_write_is_offered_no_changes(visit, index):
    with gunicorn(index, "--threads=8", "--timeout=300", LOOKALIKE_PUBLIC="1") as server:
        page = visit("?view=duplicates&format=jpeg", url=server.url)
        expect(page.locator(".group").filter(has_text="coffee again.jpg")).to_be_visible()
        expect(page.locator("#summary")).to_contain_text("spare")
        expect(page.get_by_role("button", name=re.compile("aside|Not a copy"))).to_have_count(0)
        page.get_by_label("Search by words").fill("dog")
        page.keyboard.press("Enter")
        expect(page.locator("#content")).to_contain_text("lookalike build --method words")
        page.close()
