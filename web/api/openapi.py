"""The OpenAPI document, generated from the routes and the types that they declare."""

import http
import re
from typing import Any

import msgspec
from flask import Blueprint, Response, current_app, request
from werkzeug.routing import Rule

from engine.metrics import METRICS
from web.access import NEED_NO_TOKEN, Right, policy
from web.api.arguments import Kind, Parameter
from web.api.operation import OPERATIONS, Operation
from web.replies import Error, json_reply

blueprint = Blueprint("openapi", __name__)

Schema = dict[str, Any]

_FILE: Schema = {"type": "string", "format": "binary"}
_TEXT: Schema = {"type": "string", "minLength": 1}
_ID: Schema = {"type": "integer", "minimum": 1, "examples": [1]}
_ID_OR_KEY: Schema = {"anyOf": [_ID, _TEXT]}
_BOX: Schema = {"type": "string", "pattern": r"^-?\d+(,-?\d+){3}$"}
_WHERE: Schema = {
    "type": "object",
    "additionalProperties": {"type": ["string", "array"], "items": {"type": "string"}},
}
_BASE64_FILE: Schema = {"$ref": "#/components/schemas/Base64File"}
_IN_PATH = {"image": _ID_OR_KEY, "key": _TEXT}
_ROUTE_PART = re.compile(r"<(\w+):(\w+)>")


@blueprint.get("/openapi.json")
def document() -> Response:
    routes = [
        (rule, view)
        for rule in current_app.url_map.iter_rules()
        if (view := current_app.view_functions[rule.endpoint]) in OPERATIONS
    ]
    types = _Types([OPERATIONS[view] for _, view in routes])
    paths: dict[str, Schema] = {}
    for rule, view in routes:
        operation = OPERATIONS[view]
        methods = sorted(map(str.lower, (rule.methods or set()) - {"HEAD", "OPTIONS"}))
        for method in methods:
            paths.setdefault(_ROUTE_PART.sub(r"{\2}", rule.rule), {})[method] = {
                "operationId": view.__name__ + (f"_{method}" if len(methods) > 1 else ""),
                "summary": (view.__doc__ or "").partition("\n")[0],
                **_request(rule, method, operation, types),
                "responses": _responses(operation, types),
                "security": [{name: []} for name in _tokens(rule, operation)],
            }
    bearer = {"type": "http", "scheme": "bearer"}
    return json_reply(
        {
            "openapi": "3.1.0",
            "info": {"title": "Lookalike", "version": "1"},
            "servers": [{"url": request.script_root or "/"}],
            "paths": paths,
            "components": {
                "schemas": types.components,
                "securitySchemes": {"token": bearer, "write_token": bearer},
            },
        }
    )


class _Types:
    """The schema of each type that a call takes or gives, and the components that they name."""

    def __init__(self, operations: list[Operation]) -> None:
        given = [kind for it in operations for kind in it.replies.values()]
        taken = [field.field.type for it in operations for field in it.parameters.values()]
        self._types = [Error, *(kind for kind in given if not isinstance(kind, str)), *taken]
        self._schemas, self.components = msgspec.json.schema_components(
            self._types, ref_template="#/components/schemas/{name}"
        )

    def schema(self, kind: Any) -> Schema:
        return dict(self._schemas[self._types.index(kind)])


def _tokens(rule: Rule, operation: Operation) -> list[str]:
    """The tokens of which a call needs one."""
    if operation.needs is Right.ITEMS or (operation.needs and not policy().local_only):
        return ["write_token"]
    return ["token", "write_token"] if policy().token and rule.endpoint not in NEED_NO_TOKEN else []


def _request(rule: Rule, method: str, operation: Operation, types: _Types) -> Schema:
    """A GET takes its fields in the query string, and the others in a form or in JSON."""
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": _IN_PATH[converter]}
        for converter, name in _ROUTE_PART.findall(rule.rule)
    ]
    taken = operation.parameters
    required = [name for name in taken if taken[name].field.required]
    in_json = {name: _in_json(parameter, types) for name, parameter in taken.items()}
    in_form = {name: _in_form(taken[name], in_json[name], method != "get") for name in taken}
    if method == "get" or not taken:
        return {
            "parameters": parameters
            + [
                {
                    "name": name,
                    "in": "query",
                    "required": name in required,
                    "description": schema.pop("description", ""),
                    "schema": schema,
                }
                for name, schema in in_form.items()
            ]
        }
    content = {
        media: {
            "schema": {
                "type": "object",
                "properties": fields,
                "required": required,
                "additionalProperties": False,
            }
        }
        for media, fields in (("multipart/form-data", in_form), ("application/json", in_json))
    }
    return {
        "parameters": parameters,
        "requestBody": {"required": bool(required), "content": content},
    }


def _in_json(parameter: Parameter, types: _Types) -> Schema:
    field = parameter.field
    schema = types.schema(field.type)
    if kinds := [kind for kind in schema.pop("anyOf", ()) if kind != {"type": "null"}]:
        schema |= kinds[0] if len(kinds) == 1 else {"anyOf": kinds}  # a field is just left out
    if parameter.kind is Kind.FILE:
        return _with_item(schema, parameter, _BASE64_FILE)
    if field.name == "where":
        return {"description": schema.pop("description"), "anyOf": [schema, _WHERE]}
    if field.name == "metric":
        schema["enum"] = list(METRICS)
    if isinstance(field.default, int):
        schema["default"] = field.default
    return schema


def _in_form(parameter: Parameter, in_json: Schema, uploads: bool) -> Schema:
    if "prefixItems" in in_json:  # the box: one field, comma-separated
        return _BOX | {"description": in_json.get("description", "")}
    items = {
        Kind.OPTION: _TEXT if parameter.field.name == "where" else None,
        Kind.FILE: _FILE,
        Kind.OBJECT: _TEXT | {"contentMediaType": "application/json"},
        Kind.ID_OR_KEY: _ID_OR_KEY,
        Kind.ID_KEY_OR_FILE: {"anyOf": [_FILE, _ID, _TEXT]} if uploads else _ID_OR_KEY,
    }
    item = items.get(parameter.kind)
    return _with_item(in_json, parameter, item) if item else dict(in_json)


def _with_item(schema: Schema, parameter: Parameter, item: Schema) -> Schema:
    """The schema of a value or of a list, with `item` for the value or for each in the list."""
    kept = {name: schema[name] for name in ("description", "maxItems") if name in schema}
    return kept | ({"type": "array", "items": item} if parameter.many else item)


def _responses(operation: Operation, types: _Types) -> Schema:
    def content(kind: type | str) -> Schema:
        if isinstance(kind, str):
            return {kind: {"schema": _FILE}}
        return {"application/json": {"schema": types.schema(kind)}}

    return {
        str(status): {"description": http.HTTPStatus(status).phrase, "content": content(kind)}
        for status, kind in operation.replies.items()
    } | {
        "414": {"description": "The URL is too long for gunicorn", "content": {"text/html": {}}},
        "4XX": {"description": "Refused", "content": content(Error)},
    }
