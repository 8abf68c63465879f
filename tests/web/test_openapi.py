"""The OpenAPI document is valid, complete, and true of the running server."""

import base64
import contextlib

import msgspec
import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis.specs.openapi.checks import negative_data_rejection, positive_data_acceptance

import indexer
from benchmarks.servers import gunicorn
from engine.search.request import Options


@pytest.fixture(scope="module")
def document(server):
    return schemathesis.openapi.from_url(f"{server.url}/api/openapi.json")


def test_the_document_is_valid_and_lists_every_option(document):
    document.validate()
    body = document.raw_schema["paths"]["/api/search"]["post"]["requestBody"]
    fields = body["content"]["multipart/form-data"]["schema"]["properties"]
    options = {field.name for field in msgspec.structs.fields(Options)}
    assert set(fields) == options | {"image", "like", "unlike"}


def test_each_call_names_the_tokens_that_it_needs(client_of, index):
    client = client_of(index, token="r", write_token="w")
    paths = client.get("/api/openapi.json", headers={"Authorization": "Bearer r"}).json["paths"]
    assert paths["/api/health"]["get"]["security"] == []
    assert paths["/api/items/{key}"]["get"]["security"] == [{"token": []}, {"write_token": []}]
    assert paths["/api/items/{key}"]["put"]["security"] == [{"write_token": []}]


@pytest.fixture(scope="module")
def writable(photos, tmp_path_factory):
    """A server whose index may be changed, and has no folder from which a file could be moved."""
    index = tmp_path_factory.mktemp("writable")
    indexer.put("1", photos / "coffee.jpg", fields={"a": "b", "c": ["d"]}, index=index)
    with gunicorn(index, "--timeout=300", LOOKALIKE_WRITE_TOKEN="w") as server:
        yield schemathesis.openapi.from_url(f"{server.url}/api/openapi.json")


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_replies_conform(writable, mode):
    # No schema can say which options go together, nor that "1" will do for true.
    excluded = [positive_data_acceptance, negative_data_rejection]
    checked = {"excluded_checks": excluded, "headers": {"Authorization": "Bearer w"}}
    for operation in (result.ok() for result in writable.get_all_operations()):
        if operation.label == "POST /api/methods":  # it might begin a download
            continue
        if not (operation.query or operation.body or operation.path_parameters):
            operation.Case().call_and_validate(**checked)
            continue

        @given(operation.as_strategy(generation_mode=mode))
        @settings(max_examples=3)
        def conforms(case):
            case.call_and_validate(**checked)

        with contextlib.suppress(Unsatisfiable):  # no text is invalid as a key
            conforms()


def test_the_replies_to_writes_conform(writable, photos):
    image = {"base64": base64.b64encode((photos / "rocket.jpg").read_bytes()).decode()}
    items = [{"key": "b", "image": image}, {"key": "", "image": image}]
    for method, path, body in [
        ("PUT", "/api/items/{key}", {"image": image, "fields": {"tags": ["x"]}}),
        ("PATCH", "/api/items/{key}", {"fields": {"tags": None}}),
        ("POST", "/api/items", {"items": items}),
        ("POST", "/api/shortlist", {"image": "a", "details": True}),
        ("POST", "/api/rerank", {"image": "a", "ids": ["b", "c", 99]}),
        ("POST", "/api/search/batch", {"queries": [{"image": "a"}, {}], "where": {"a": "b"}}),
        ("DELETE", "/api/items", {"keys": ["a", "c"]}),
    ]:
        in_path = {"key": "a"} if "{" in path else {}
        operation = writable[path][method]
        case = operation.Case(path_parameters=in_path, body=body, media_type="application/json")
        assert case.call_and_validate(headers={"Authorization": "Bearer w"}).status_code < 300


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("/api/search", {"image": 1, "explain": True, "part": True, "fold": True}),
        ("/api/search", {"image": 1, "like": [2], "suggest": True}),
        ("/api/images", {}),
        ("/api/duplicates", {"format": ["jpeg"]}),
    ],
)
def test_the_fullest_answers_conform(document, path, query):
    assert document[path]["GET"].Case(query=query).call_and_validate().status_code < 300
