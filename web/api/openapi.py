"""The OpenAPI document, generated from the routes and the types that they declare."""

import http
import re
from typing import Any

import msgspec
from flask import Blueprint, Response, current_app, request
from werkzeug.routing import Rule

from engine.metrics import METRICS
from web.access import policy
from web.api.arguments import Parameter, Picture
from web.api.operation import OPERATIONS, Operation
from web.replies import Error, json_reply

blueprint = Blueprint("openapi", __name__)

Schema = dict[str, Any]

_ID: Schema = {"type": "integer", "minimum": 1, "examples": [1]}
_BOX: Schema = {"type": "string", "pattern": r"^-?\d+(,-?\d+){3}$"}
_FILE: Schema = {"type": "string", "format": "binary"}


@blueprint.get("/openapi.json")
def document() -> Response:
    routes = [
        (rule, view)
        for rule in current_app.url_map.iter_rules()
        if (view := current_app.view_functions[rule.endpoint]) in OPERATIONS
    ]
    kinds = {kind for _, view in routes for kind in OPERATIONS[view].replies.values()} | {Error}
    types = sorted((kind for kind in kinds if not isinstance(kind, str)), key=repr)
    references, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(types, references, strict=True))
    paths: dict[str, Schema] = {}
    for rule, view in routes:
        methods = sorted((rule.methods or set()) & {"GET", "POST"})
        for method in methods:
            suffix = f"_{method.lower()}" if len(methods) > 1 else ""
            paths.setdefault(re.sub(r"<int:(\w+)>", r"{\1}", rule.rule), {})[method.lower()] = {
                "operationId": view.__name__ + suffix,
                "summary": view.__doc__,
                **_request(rule, method, OPERATIONS[view]),
                "responses": _responses(OPERATIONS[view], schemas),
            }
    return json_reply(
        {
            "openapi": "3.1.0",
            "info": {"title": "Lookalike", "version": "1"},
            "servers": [{"url": request.script_root or "/"}],
            "paths": paths,
            "components": {
                "schemas": components,
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
            "security": [{"token": []}] if policy().token else [],
        }
    )


def _request(rule: Rule, method: str, operation: Operation) -> Schema:
    """A POST takes its fields in a form, and a GET in the query string."""
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": _ID} for name in rule.arguments
    ]
    fields = {
        name: _field(parameter, uploads=method == "POST")
        for name, parameter in operation.parameters.items()
    }
    required = [name for name in fields if operation.parameters[name].field.required]
    if method == "GET":
        in_query = [
            {
                "name": name,
                "in": "query",
                "required": name in required,
                "description": schema.pop("description", ""),
                "schema": schema,
            }
            for name, schema in fields.items()
        ]
        return {"parameters": in_path + in_query}
    form = {
        "type": "object",
        "properties": fields,
        "required": required,
        "additionalProperties": False,
    }
    body = {"required": True, "content": {"multipart/form-data": {"schema": form}}}
    return {"parameters": in_path, "requestBody": body}


def _field(parameter: Parameter, uploads: bool) -> Schema:
    def picture(kind: type) -> Schema:
        if kind is not Picture:
            raise NotImplementedError
        return {"anyOf": [_FILE, _ID]} if uploads else dict(_ID)

    field = parameter.field
    schema = msgspec.json.schema(field.type, schema_hook=picture)
    if parameter.file:
        return _FILE | {"description": schema["description"]}
    # A form has no null: a field is just left out.
    if {"type": "null"} in schema.get("anyOf", ()):
        schema |= next(kind for kind in schema.pop("anyOf") if kind != {"type": "null"})
    if "prefixItems" in schema:  # the box: one field, comma-separated
        return _BOX | {"description": schema["description"]}
    if field.name == "metric":
        schema["enum"] = list(METRICS)
    if isinstance(field.default, int):
        schema["default"] = field.default
    return schema


def _responses(operation: Operation, schemas: dict[type, Schema]) -> Schema:
    def content(kind: type | str) -> Schema:
        if isinstance(kind, str):
            return {kind: {"schema": _FILE}}
        return {"application/json": {"schema": schemas[kind]}}

    return {
        str(status): {"description": http.HTTPStatus(status).phrase, "content": content(kind)}
        for status, kind in operation.replies.items()
    } | {"4XX": {"description": "Refused", "content": content(Error)}}
