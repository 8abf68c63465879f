"""The OpenAPI document is valid, complete, and true of the running server."""

import msgspec
import pytest
import schemathesis
from hypothesis import given, settings
from schemathesis.specs.openapi.checks import negative_data_rejection, positive_data_acceptance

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


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_replies_conform(document, mode):
    # No schema can say which options go together, nor that "1" will do for true.
    excluded = [positive_data_acceptance, negative_data_rejection]
    operations = [result.ok() for result in document.get_all_operations()]
    for operation in operations:
        if not (operation.query or operation.body or operation.path_parameters):
            operation.Case().call_and_validate()
            continue

        @given(operation.as_strategy(generation_mode=mode))
        @settings(max_examples=5)
        def conforms(case):
            case.call_and_validate(excluded_checks=excluded)

        conforms()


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
