"""Who is let in. Other machines are played by the test client, which sets the peer's address."""

import pytest

from engine.errors import BadRequestError
from web import Access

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
