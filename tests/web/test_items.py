"""Items over HTTP, through plain gunicorn with two workers and an index that starts empty."""

import base64
import json
import socket
from urllib.parse import quote

import pytest
import requests

from benchmarks.servers import gunicorn
from store import lock
from tests.waiting import wait_for
from web import limits

TOKEN = {"Authorization": "Bearer writer"}


@pytest.fixture(scope="module")
def shop_server(tmp_path_factory):
    index = tmp_path_factory.mktemp("shop") / "index"
    with gunicorn(index, "--workers=2", "--timeout=300", LOOKALIKE_WRITE_TOKEN="writer") as server:
        yield server


@pytest.fixture
def shop(shop_server):
    """Makes a call on a new connection, and leaves the index empty."""

    def call(method, path, **request):
        headers = TOKEN | request.pop("headers", {})
        return requests.request(method, f"{shop_server.url}/api/{path}", headers=headers, **request)

    yield call
    keys = [image["key"] for image in call("GET", "images").json()["images"]]
    assert call("DELETE", "items", json={"keys": keys}).json() == {"deleted": keys, "missing": []}


@pytest.fixture(scope="module")
def files(photos):
    return {name: (photos / f"{name}.jpg").read_bytes() for name in ("chelsea", "coffee", "rocket")}


@pytest.fixture
def stocked(shop, files):
    """Three items under keys that are hard to tell from ids and lists."""
    items = [
        {"key": "cat", "fields": {"kind": "animal"}},
        {"key": "1,2", "fields": {"kind": "thing", "tags": ["hot", "brown"]}},
        {"key": "999", "fields": {"kind": "thing", "tags": ["hot"]}},
    ]
    uploads = [("image", content) for content in files.values()]
    reply = shop("POST", "items", data={"items": json.dumps(items)}, files=uploads)
    return {receipt["key"]: receipt["id"] for receipt in reply.json()["items"]}


def encoded(content):
    return {"base64": base64.b64encode(content).decode()}


def keys(reply):
    assert reply.status_code == 200, reply.text
    return [result["key"] for result in reply.json()["results"]]


def test_an_item_from_first_put_to_deletion(shop, files):
    cat = {"image": files["chelsea"]}
    assert keys(shop("POST", "search", files=cat)) == []
    fields = {"fields": '{"brand": "Acme", "tags": ["a", "b"]}'}
    added, again = (shop("PUT", "items/sku-1", files=cat, data=fields) for _ in range(2))
    assert (added.status_code, again.status_code) == (201, 200)
    assert added.json() == again.json() == shop("GET", "items/sku-1").json()
    assert all(keys(shop("POST", "search", files=cat)) == ["sku-1"] for _ in range(6))
    assert shop("GET", "images/sku-1/file").content == files["chelsea"]
    assert shop("GET", "images/sku-1/preview").ok

    patched = shop("PATCH", "items/sku-1", json={"fields": {"brand": None, "size": "42"}})
    assert patched.json()["fields"] == {"tags": ["a", "b"], "size": "42"}
    by_id = shop("PATCH", f"images/{added.json()['id']}", data={"fields": '{"tags": null}'})
    assert by_id.json()["fields"] == {"size": "42"}

    assert shop("DELETE", "items/sku-1").json() == {"deleted": ["sku-1"], "missing": []}
    assert shop("DELETE", "items/sku-1").json() == {"deleted": [], "missing": ["sku-1"]}
    assert shop("GET", "items/sku-1").status_code == 404
    assert keys(shop("POST", "search", files=cat)) == []


def test_a_form_json_and_a_bare_file_put_the_same(shop, files):
    content, fields = files["coffee"] + bytes(limits.MAX_TEXT), {"a": "é"}
    typed_part = ("blob", json.dumps(fields), "application/json")
    replies = [
        shop("PUT", "items/a", files={"image": content, "fields": typed_part}),
        shop("PUT", "items/a", json={"image": encoded(content), "fields": fields}),
        shop("PUT", "items/a", data=content, params={"fields": json.dumps(fields)}),
        shop("PUT", "items/a", data=iter([content]), headers={"Content-Type": "image/jpeg"}),
    ]
    assert [reply.json() for reply in replies] == [replies[0].json()] * 4
    assert replies[0].json()["fields"] == fields


@pytest.mark.parametrize("chunked", [False, True])
def test_an_upload_that_is_cut_off_puts_nothing(shop, shop_server, files, chunked):
    size = len(files["coffee"])
    length = (
        b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" if chunked else b"Content-Length: %d\r\n\r\n"
    )
    head = b"PUT /api/items/a HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer writer\r\n"
    with socket.create_connection(("127.0.0.1", shop_server.port)) as connection:
        connection.sendall(head + length % size + files["coffee"][: size - 100])
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(12) == b"HTTP/1.1 400"
    assert shop("GET", "items/a").status_code == 404


@pytest.mark.parametrize(
    "key",
    ["7", "key:7", "/a//b/", "../../x", "a/thumbnail", "a b+%?#\n", "靴👠", "\ufffd", "é" * 512],
)
def test_a_key_is_any_text(shop, files, key):
    path = quote(key, safe="")
    assert shop("PUT", f"items/{path}", data=files["coffee"]).json()["key"] == key
    assert shop("GET", f"items/{path}").json()["key"] == key
    assert shop("GET", f"images/key:{path}/thumbnail").ok
    assert shop("POST", "describe", data={"image": f"key:{key}"}).ok


def test_a_key_works_wherever_an_id_does(shop, stocked):
    by_id = keys(shop("GET", f"images/{stocked['999']}/similar"))
    assert sorted(by_id) == sorted(stocked)
    assert keys(shop("GET", "images/key:999/similar")) == by_id
    assert keys(shop("GET", "search?image=key:999")) == by_id
    assert keys(shop("POST", "search", json={"image": "999"})) == by_id
    assert shop("GET", "search?image=999").status_code == 404
    liked = keys(shop("POST", "search", json={"like": [stocked["cat"], stocked["999"]]}))
    assert keys(shop("GET", "search?like=cat,key:999")) == liked
    assert shop("POST", "explanation", json={"image": "cat", "id": "1,2"}).ok


def test_where_is_text_or_an_object(shop, stocked):
    assert keys(shop("GET", "search?image=cat&where=kind:thing&where=tags:brown")) == ["1,2"]
    where = {"kind": ["thing", "plant"], "tags": "brown"}
    assert keys(shop("POST", "search", json={"image": "cat", "where": where})) == ["1,2"]
    assert keys(shop("GET", "search?image=cat&where=kind:nothing")) == []
    assert len(keys(shop("GET", "search?image=cat&group_by=kind"))) == 2


def test_the_two_stages_with_keys(shop, stocked, files):
    query = {"image": encoded(files["rocket"] + b"another file")}
    listed = shop("POST", "shortlist", json=query | {"shortlist": 2, "details": True}).json()
    best = listed["candidates"][0]
    assert (len(listed["ids"]), best["key"], best["fields"]["kind"]) == (2, "999", "thing")
    assert best["estimate"] < listed["candidates"][1]["estimate"]

    shop("DELETE", "items/cat")
    ranked = shop("POST", "rerank", json=query | {"ids": ["1,2", "999", "x", stocked["cat"]]})
    assert (keys(ranked), ranked.json()["missing"]) == (["999", "1,2"], ["x", stocked["cat"]])


def test_several_queries_in_one_request(shop, stocked, files):
    uploads = [("image", content + b"another file") for content in files.values()]
    reply = shop("POST", "search/batch", files=uploads, data={"k": 1}).json()
    assert [answer["results"][0]["key"] for answer in reply["answers"]] == list(stocked)

    queries = [{"image": "cat"}, {"image": "x"}, {"image": "cat", "where": "kind:animal"}]
    reply = shop("POST", "search/batch", json={"queries": queries, "where": "tags:brown"}).json()
    assert [it and it["results"][0]["key"] for it in reply["answers"]] == ["1,2", None, None]
    assert [(it["query"], it["status"]) for it in reply["errors"]] == [(1, 404), (2, 400)]


def test_each_of_many_items_gets_a_receipt(shop, stocked, files):
    cat = encoded(files["chelsea"])
    items = [
        {"key": "new", "image": cat},
        {"key": "bad", "image": encoded(b"no picture")},
        {"key": "bad", "image": cat, "fields": {"price": 10}},
        {"key": "cat", "image": cat},
        {"key": "999", "image": cat},
    ]
    reply = shop("POST", "items", json={"items": items}).json()
    outcomes = [receipt.get("change") or receipt["status"] for receipt in reply["items"]]
    assert (outcomes, reply["refused"]) == (["added", 400, 400, "unchanged", "updated"], 2)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("PUT", "items/a", {"json": {}}, 400, "image is missing"),
        ("PUT", "items/a", {"json": {"image": "/etc/passwd"}}, 400, '{"base64"'),
        ("PUT", "items/a", {"data": b"text"}, 400, "not a JPEG"),
        ("PUT", "items/%FF", {"data": b"text"}, 400, "not UTF-8"),
        ("PUT", "items/" + "k" * 1025, {"data": b"text"}, 400, "1 to 1,024 bytes"),
        ("PUT", "items/a?fields={", {"data": b"text"}, 400, "fields is not valid JSON"),
        (
            "PUT",
            'items/a?fields={"price":10}',
            {"data": b"text"},
            400,
            "'price' is 10: give a text",
        ),
        ("PATCH", "items/a", {"json": {"fields": {}}}, 404, "key 'a'"),
        ("POST", "items", {"json": {"items": [{"key": "a"}]}}, 400, "1 items need"),
        ("POST", "items", {"json": {"items": [{"key": "a"}] * 1001}}, 400, "1000"),
        ("POST", "search", {"json": [1]}, 400, "not a JSON object"),
        ("POST", "search", {"json": {"image": True}}, 400, "bad image"),
        ("POST", "search?k=1", {"json": {"k": 2}}, 400, "give it once"),
        ("POST", "search", {"json": {"like": [[]] * 500_002}}, 413, "send less"),
    ],
    ids=lambda it: str(it)[:20],
)
def test_a_refusal_names_its_cause(shop, method, path, body, status, words):
    reply = shop(method, path, **body)
    assert (reply.status_code, list(reply.json())) == (status, ["error"])
    assert words in reply.json()["error"]


def test_a_batch_that_runs_out_of_time_says_what_to_send_again(
    client_of, files, tmp_path, monkeypatch
):
    monkeypatch.setattr(limits, "BATCH_SECONDS", -1)
    client = client_of(tmp_path / "index", write_token="writer")
    items = [{"key": "a", "image": encoded(files["coffee"])}]
    [receipt] = client.post("/api/items", json={"items": items}, headers=TOKEN).json["items"]
    assert (receipt["status"], client.get("/api/items/a").status_code) == (422, 404)
    reply = client.post("/api/search/batch", json={"queries": [{"colour": "f00"}]}).json
    assert reply["errors"][0]["status"] == 422


def test_a_write_that_gets_no_turn_is_to_be_sent_again(client_of, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "PATIENCE", 0.05)
    client = client_of(tmp_path, write_token="writer")
    with lock.turn(tmp_path, 1):
        assert client.delete("/api/items/a", headers=TOKEN).status_code == 503
    assert client.delete("/api/items/a", headers=TOKEN).status_code == 200


def test_a_method_that_is_turned_on_describes_the_items(client_of, files, tmp_path):
    client = client_of(tmp_path / "index", write_token="writer")
    client.put("/api/items/a", data=files["coffee"], headers=TOKEN)
    state = {"name": "sieve", "indexed": False, "download_size": 0}
    assert client.get("/api/methods?name=sieve").json == {"methods": [state]}
    assert client.post("/api/methods", json={"name": "words:model=/etc"}).status_code == 400
    reply = client.post("/api/methods", json={"name": "sieve"})
    assert (reply.status_code, reply.json) == (202, state | {"indexed": True})
    wait_for(lambda: client.get("/api/status").json["coverage"] == {"appearance": 1, "sieve": 1})
