"""Listings, thumbnails, previews and originals."""

import io
import shutil

import pytest
from PIL import Image
from werkzeug.http import parse_options_header

import indexer


def opened(content):
    return Image.open(io.BytesIO(content))


def test_pages_list_every_picture_once(api, ids):
    listed = []
    while page := api("images", start=max(listed, default=0), limit=50).json()["images"]:
        listed += [image["id"] for image in page]
    assert listed == sorted(ids.values())
    assert [image["id"] for image in api("images", format="heic").json()["images"]] == [
        ids["retina.heic"]
    ]


@pytest.mark.parametrize("kind", ["thumbnail", "preview"])
def test_pictures_are_upright_jpegs_without_exif(api, ids, photos, kind):
    original = Image.open(photos / "turned.jpg")
    content = api(f"images/{ids['turned.jpg']}/{kind}").content
    assert opened(content).size == original.size[::-1]
    assert b"Private camera" in (photos / "turned.jpg").read_bytes()
    assert b"Private camera" not in content
    assert not opened(content).getexif()
    for name in ("retina.heic", "galaxies.tif"):
        assert opened(api(f"images/{ids[name]}/{kind}").content).format == "JPEG"


def test_a_download_is_the_file_itself_whatever_its_name(api, collection, ids):
    reply = api(f"images/{ids['odd']}/file")
    with open(collection.image(ids["odd"]).path, "rb") as file:
        assert reply.content == file.read()
    assert reply.headers["Content-Type"] == "image/jpeg"
    assert reply.headers["Content-Disposition"].startswith("attachment;")


def test_a_download_keeps_every_harmless_letter_of_its_name(client_of, own_photos, tmp_path):
    name = "9.41\u202fAM \u200c👨\u200d🎨{}.jpg"
    (own_photos / "coffee.jpg").rename(own_photos / name.format("\u202e\r"))
    indexer.build(own_photos, tmp_path / "index", jobs=1)
    client = client_of(tmp_path / "index")
    path = str(own_photos / name.format("\u202e\r"))
    id = client.get("/api/lookup", query_string={"path": path}).json["id"]
    _, options = parse_options_header(
        client.head(f"/api/images/{id}/file").headers["Content-Disposition"]
    )
    assert options["filename"] == name.format("__")


def test_a_path_that_is_not_indexed_is_not_found(api, uploads):
    assert api("lookup", path=str(uploads / "cat.jpg")).status_code == 404
    assert api("lookup", path="coffee.jpg").status_code == 400


def test_a_full_preview_has_the_files_own_size(client_of, tmp_path):
    indexer.put("wide", Image.new("RGB", (2000, 100)), index=tmp_path)
    url, client = "/api/images/wide/preview", client_of(tmp_path)
    sizes = [opened(client.get(url + query).data).size for query in ("", "?full=true")]
    assert sizes == [(1600, 80), (2000, 100)]


@pytest.mark.parametrize("kind", ["", "/thumbnail", "/preview", "/file", "/similar"])
def test_an_unknown_id_is_not_found(api, kind):
    for id in (0, 99_999, 10**30):
        assert api(f"images/{id}{kind}").status_code == 404


def test_a_thumbnail_is_cached_until_its_file_changes(client_of, own_photos, tmp_path):
    index = tmp_path / "index"
    indexer.build(own_photos, index, jobs=1)
    client = client_of(index)
    image = client.get("/api/images/1").json
    url = f"/api/images/1/thumbnail?v={image['version']}"
    before = client.get(url)
    assert before.cache_control.immutable
    assert client.get("/api/images/1/thumbnail").cache_control.no_cache
    revalidate = {"If-None-Match": before.headers["ETag"]}
    assert client.get(url, headers=revalidate).status_code == 304

    Image.new("RGB", (50, 40)).save(image["path"])
    indexer.build(own_photos, index, jobs=1)
    after = client.get(url, headers=revalidate)
    assert opened(after.data).size == (50, 40)
    assert not after.cache_control.immutable


def test_only_the_indexed_file_is_ever_served(client_of, own_photos, tmp_path):
    indexer.build(own_photos, tmp_path / "index", jobs=1)
    client = client_of(tmp_path / "index")
    linked, gone, changed, _ = (
        own_photos / image["path"] for image in client.get("/api/images").json["images"]
    )
    shutil.move(linked, tmp_path / "outside.jpg")
    linked.symlink_to(tmp_path / "outside.jpg")
    gone.unlink()
    changed.write_text("something else")
    for kind in ("file", "preview"):
        statuses = [client.get(f"/api/images/{id}/{kind}").status_code for id in (1, 2, 3, 4)]
        assert statuses == [403, 404, 409, 200]
    assert client.get("/api/images/2/thumbnail").status_code == 200
