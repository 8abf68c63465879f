"""Who is let in. Other machines are played by the test client, which sets the peer's address."""

import pytest

from engine.errors import BadRequestError
from web import Access, create_app
from web.api.operation import OPERATIONS

ELSEWHERE = {"REMOTE_ADDR": "192.0.2.7"}
PRIVATE = ["/", "/api/status", "/api/images", "/api/images/1/thumbnail", "/api/images/1/file"]


def statuses(client, **request):
    return {client.get(path, **request).status_code for path in PRIVATE}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "photos.example"}, 400),
        ({"Host": "127.0.0.1.example"}, 400),
        ({"X-Forwarded-For": "192.0.2.7"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ],
    ids=str,
)
def test_by_default_only_this_machines_own_requests_pass(api, headers, status):
    assert api("status", headers=headers).status_code == status


def test_other_machines_are_told_about_the_token(client_of, index):
    client = client_of(index, hosts=("photos.example",))
    assert statuses(client, headers={"Host": "photos.example"}) == {200}
    assert statuses(client, environ_base=ELSEWHERE) == {403}
    assert statuses(client, environ_base={"REMOTE_ADDR": ""}) == {403}  # a Unix socket's proxy
    assert "LOOKALIKE_TOKEN" in client.get("/", environ_base=ELSEWHERE).json["error"]


def test_a_token_is_asked_of_everyone(client_of, index):
    client = client_of(index, token="sesame")
    assert statuses(client) == {401}
    for wrong in ("Bearer sesam", "Bearer ", "Bearer \xe9", "Basic sesame"):
        assert statuses(client, headers={"Authorization": wrong}) == {401}
    right = {"Authorization": "Bearer sesame", "Host": "photos.example"}
    assert statuses(client, headers=right, environ_base=ELSEWHERE) == {200}
    assert client.get("/api/health").status_code == 200


def test_signing_in_leaves_a_cookie_that_is_not_the_token(client_of, index):
    client = client_of(index, token="sesame")
    wrong = client.post("/?id=3", data={"token": "barley"}, follow_redirects=True)
    assert (wrong.status_code, wrong.request.method) == (401, "GET")  # Back sends no form again
    assert "not the token" in wrong.text
    assert client.get("/?token=barley").status_code == 401
    assert statuses(client) == {401}
    assert client.post("/?id=3", data={"token": "sesame"}).location == "/?id=3"
    assert statuses(client) == {200}
    cookie = client.get_cookie("lookalike")
    assert cookie.http_only
    assert "sesame" not in cookie.value


def test_signing_in_from_a_link_with_an_old_token_leads_to_the_page(client_of, index):
    client = client_of(index, token="sesame")
    for query, page in [("token=old", "/"), ("id=3&token=old&under=%FF", "/?id=3&under=%FF")]:
        assert client.post(f"/?{query}", data={"token": "sesame"}).location == page
        assert client.get(page).status_code == 200


def test_a_public_server_lets_anyone_in_by_its_own_names(client_of, index):
    client = client_of(index, public=True, hosts=("photos.example",))
    assert statuses(client, environ_base=ELSEWHERE, headers={"Host": "photos.example"}) == {200}
    assert statuses(client, environ_base=ELSEWHERE, headers={"Host": "other.example"}) == {400}


def test_the_environment_sets_the_policy(monkeypatch):
    monkeypatch.setenv("LOOKALIKE_TOKEN", "sesame")
    monkeypatch.setenv("LOOKALIKE_PUBLIC", "0")
    monkeypatch.setenv("LOOKALIKE_HOSTS", "NAS, photos.example")
    assert Access.from_environment() == Access("sesame", False, ("nas", "photos.example"))
    monkeypatch.setenv("LOOKALIKE_PUBLIC", "1")
    with pytest.raises(BadRequestError, match="leave one out"):
        Access.from_environment()


def test_even_refusals_carry_the_security_policy(api):
    for reply in (api("status"), api("nothing")):
        policy = reply.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_an_old_link_is_no_matter_to_someone_signed_in(client_of, index):
    client = client_of(index, token="sesame")
    assert client.get("/?id=3&token=sesame").location == "/?id=3"
    assert client.get("/?token=old&id=4").location == "/?id=4"
    assert client.post("/sign-out", headers={"Origin": "http://other.example"}).status_code == 403
    assert statuses(client) == {200}
    assert client.post("/sign-out").location == "/"
    assert statuses(client) == {401}


def test_two_servers_on_one_host_share_a_browser(client_of, index):
    servers = {"localhost:8000": "sesame", "localhost:8001": "barley"}
    clients = {host: client_of(index, token=token) for host, token in servers.items()}
    jar = {}  # a browser's, which knows nothing of ports
    for host, token in servers.items():
        reply = clients[host].get(f"/?token={token}", headers={"Host": host})
        jar.update([reply.headers["Set-Cookie"].partition(";")[0].split("=")])
    for host, client in clients.items():
        for name, value in jar.items():
            client.set_cookie(name, value)
        assert statuses(client, headers={"Host": host}) == {200}


WRITER, READER = {"Authorization": "Bearer w"}, {"Authorization": "Bearer r"}
PROXIED = {"X-Forwarded-For": "192.0.2.7", "Host": "photos.example"}
GRANTED = 400  # an empty request gets as far as being found incomplete


@pytest.mark.parametrize(
    ("access", "headers", "items", "upkeep"),
    [
        ({}, {}, 403, GRANTED),
        ({}, {"Authorization": "Bearer "}, 403, GRANTED),
        ({}, {"Origin": "http://localhost"}, 403, GRANTED),
        ({}, {"Origin": "http://localhost:81"}, 403, 403),
        ({}, {"Origin": "null"}, 403, 403),
        ({}, {"Sec-Fetch-Site": "same-site"}, 403, 403),
        ({}, PROXIED, 403, 403),
        ({"write_token": "w"}, {}, 401, GRANTED),
        ({"write_token": "w"}, READER, 401, GRANTED),
        ({"write_token": "w"}, PROXIED, 403, 403),
        ({"write_token": "w"}, PROXIED | WRITER, GRANTED, GRANTED),
        ({"token": "r"}, READER, 403, 403),
        ({"token": "r", "write_token": "w"}, {}, 401, 401),
        ({"token": "r", "write_token": "w"}, READER, 403, 403),
        ({"token": "r", "write_token": "w"}, WRITER, GRANTED, GRANTED),
        ({"public": True}, {}, 403, 403),
        ({"public": True, "write_token": "w"}, {}, 401, 403),
        ({"public": True, "write_token": "w"}, WRITER, GRANTED, 403),
        ({"public": True, "write_token": "w"}, WRITER | {"Origin": "http://a.example"}, 403, 403),
    ],
    ids=str,
)
def test_who_may_write(client_of, index, access, headers, items, upkeep):
    client = client_of(index, **access)
    assert client.put("/api/items/a", headers=headers).status_code == items
    assert client.post("/api/methods", headers=headers).status_code == upkeep


def test_every_call_that_is_not_a_query_is_guarded(client_of, index):
    queries = {
        "search",
        "batch",
        "shortlist",
        "rerank",
        "describe",
        "explanation",
        "preview",
        "known",
    }
    app = client_of(index).application
    for rule in app.url_map.iter_rules():
        if rule.rule.startswith("/api") and rule.methods & {"POST", "PUT", "PATCH", "DELETE"}:
            guarded = OPERATIONS[app.view_functions[rule.endpoint]].needs is not None
            assert guarded != (rule.rule.rpartition("/")[2] in queries), rule


def test_an_application_with_no_writer_only_reads(index):
    client = create_app(index, Access(write_token="w"), warm=False).test_client()
    assert client.put("/api/items/a", headers=WRITER).status_code == 403
    assert "no writer" in client.get("/api/server").json["read_only"]


def test_the_write_token_reads_and_signs_in(client_of, index):
    client = client_of(index, token="r", write_token="w")
    assert statuses(client, headers=WRITER, environ_base=ELSEWHERE) == {200}
    for token, read_only in [("r", True), ("w", False)]:
        client.post("/", data={"token": token})
        state = client.get("/api/server").json
        assert (state["signed_in"], bool(state["read_only"])) == (True, read_only)
