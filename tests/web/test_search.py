"""Over HTTP a search gives what it gives in Python, and bad requests are told why."""

import base64
import http.client
import io
import json
import struct
import zlib

import msgspec
import pytest
import requests
from PIL import Image

from web import limits

XML = {"Content-Type": "text/xml"}


def plain(value):
    return json.loads(json.dumps(msgspec.to_builtins(value)))


def results(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["results"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 5, "offset": 3, "method": "sieve", "metric": "hausdorff"},
        {"exact": True, "max_distance": 1.2},
        {"shortlist": 30, "format": ["jpeg", "tiff"], "min_side": 100},
        {"before": "2002-01-01"},
        {"part": True, "explain": True, "k": 2},
        {"box": "20,20,80,60"},
        {"regions": [0, 2]},
        {"expand": True, "fold": True},
    ],
    ids=str,
)
def test_every_option_reaches_the_engine(api, collection, ids, uploads, options):
    cat, id = uploads / "cat.jpg", ids["chelsea.jpg"]
    by_upload = results(api("search", image=cat, **options))
    assert by_upload
    assert by_upload == plain(collection.search(cat, **options).results)
    by_id = results(api(f"images/{id}/similar", **options))
    assert by_id == plain(collection.search(id, **options).results)


def test_an_answer_has_the_fixed_fields(api, photos, uploads):
    answer = api("search", image=uploads / "cat.heic", k=1).json()
    assert (answer["query"], answer["method"], answer["metric"]) == (None, "appearance", "emd")
    assert answer["results"][0]["path"] == str(photos / "chelsea.jpg")
    assert set(answer["timing_ms"]) == {"describe", "shortlist", "rerank"}


def test_examples_are_ids_or_uploads(api, collection, ids, uploads):
    cat, rocket, coffee = uploads / "cat.jpg", ids["rocket.jpg"], ids["coffee.jpg"]
    found = results(api("search", like=[rocket, cat], unlike=f"{coffee},{ids['red.png']}"))
    expected = collection.search(like=[rocket, cat], unlike=[coffee, ids["red.png"]])
    assert found == plain(expected.results)


def test_colours_need_no_picture(api, ids):
    assert results(api("search", colour="d3302a:1"))[0]["id"] == ids["red.png"]


def test_the_two_stages_add_up_to_a_search(api, uploads):
    cat = uploads / "cat.jpg"
    candidates = api("shortlist", image=cat).json()["ids"]
    reranked = api("rerank", image=cat, ids=",".join(map(str, candidates)))
    assert results(reranked) == results(api("search", image=cat))
    assert {result["id"] for result in results(api("rerank", image=cat, ids="3, 5"))} == {3, 5}
    assert results(api("rerank", image=cat, ids="")) == []


def test_describe_gives_a_map_of_the_regions(api, uploads):
    regions = api("describe", image=uploads / "cat.jpg").json()
    outline = regions["outline"]
    labels = base64.b64decode(outline["labels"])
    assert len(labels) == outline["width"] * outline["height"]
    assert max(labels) < len(regions["weights"])
    assert sum(regions["weights"]) == pytest.approx(1)


def test_an_explanation_is_a_picture(api, collection, ids, uploads):
    cat, id = uploads / "cat.jpg", ids["chelsea.jpg"]
    picture = Image.open(io.BytesIO(api("explanation", image=cat, id=id).content))
    assert picture.size[::-1] == collection.explanation_picture(cat, id).shape[:2]


def test_names_that_are_not_utf8_survive_both_ways(api, collection, ids, photos):
    [found] = results(api("images/1/similar", under=bytes(photos) + b"/caf\xe9"))
    assert found["path"] == collection.image(ids["odd"]).path


@pytest.mark.parametrize("field", ["image", "like", "unlike"])
def test_text_is_never_a_path_or_a_url(api, server, photos, field):
    for text in (str(photos / "coffee.jpg"), f"{server.url}/api/images/1/thumbnail"):
        reply = api("search", post=True, **{"image": 1, field: text})
        assert reply.status_code == 404
        assert "no image with key" in reply.json()["error"]


@pytest.mark.parametrize(
    ("path", "fields", "status", "words"),
    [
        ("search", {}, 400, "nothing to search by"),
        ("search", {"image": 1, "k": 10_001}, 400, "10000"),
        ("search", {"image": 1, "k": [1, 2]}, 400, "k is given 2 times"),
        ("search", {"image": 1, "shortlist": 10**6}, 400, "10000"),
        ("search", {"image": 1, "self": 1}, 400, "unknown option 'self'"),
        ("search", {"image": 1, "method": "magic"}, 400, "magic"),
        ("search", {"image": 1, "box": "9000,0,5,5"}, 400, "9000,0,5,5"),
        ("search", {"like": ",".join(["1"] * 101)}, 400, "100"),
        ("search", {"colour": "blue"}, 400, "blue"),
        ("search", {"image": 10**30}, 404, str(10**30)),
        ("search", {"image": -1}, 404, "-1"),
        ("shortlist", {}, 400, "nothing to search by"),
        ("rerank", {"image": 1}, 400, "ids is missing"),
        ("rerank", {"image": 1, "ids": ",".join(["1"] * 10_001)}, 400, "10000"),
        ("rerank", {"image": 1, "ids": "1," * 300_000}, 413, "500,000 bytes"),
        ("known", {"image": 1}, 400, "upload a file"),
        ("status", {}, 405, "not allowed"),
        ("nothing", {}, 404, "not found"),
    ],
)
def test_a_refusal_names_its_cause(api, path, fields, status, words):
    reply = api(path, post=True, **fields)
    assert (reply.status_code, list(reply.json())) == (status, ["error"])
    assert words in reply.json()["error"]


def test_bad_uploads_are_refused(api, server, uploads, tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 20_000, 20_000, 8, 2, 0, 0, 0)
    chunks = struct.pack(">I17sI", 13, header, zlib.crc32(header)) + b"\0\0\0\0IDAT"
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    for reply, words in [
        (api("search", image=uploads / "notes.jpg"), "not a JPEG"),
        (api("search", image=tmp_path / "huge.png"), "300 megapixels"),
        (api("search", image=1, k=uploads / "cat.jpg"), "k is a file"),
        (requests.post(f"{server.url}/api/search", data="1", headers=XML), "not a form"),
    ]:
        assert reply.status_code == 400
        assert words in reply.json()["error"]


def test_too_large_an_upload_is_refused_before_it_is_sent(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=20)
    headers = {
        "Content-Type": "multipart/form-data; boundary=x",
        "Content-Length": str(limits.MAX_UPLOAD + 1),
    }
    connection.request("POST", "/api/search", headers=headers)
    reply = connection.getresponse()
    assert reply.status == 413
    assert "256 MiB" in json.load(reply)["error"]
    connection.close()


def test_a_search_is_cut_off_at_the_time_limit(client_of, index, monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_SECONDS", 1e-6)
    reply = client_of(index).get("/api/images/1/similar?exact=1")
    assert reply.status_code == 422
