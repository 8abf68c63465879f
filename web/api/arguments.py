"""From a query string and a form to a view's arguments. Text is never taken for a path."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

import msgspec
from flask import abort, request
from msgspec import inspect
from werkzeug.datastructures import FileStorage

from engine.errors import BadRequestError
from engine.search.request import Filters
from web.limits import MAX_TEXT


class Picture:
    """In a request type, an uploaded file or the id of an indexed picture."""


@dataclass(frozen=True)
class Parameter:
    field: msgspec.structs.FieldInfo
    many: bool
    picture: bool
    file: bool
    for_engine: bool  # passed on as text, since the engine checks its own options


def parameters_of(types: Iterable[type[msgspec.Struct]]) -> dict[str, Parameter]:
    parameters = {}
    for struct in types:
        for field in msgspec.structs.fields(struct):
            shape = _bare(inspect.type_info(field.type))
            many = isinstance(shape, inspect.CollectionType)
            item = _bare(getattr(shape, "item_type", shape))
            parameters[field.name] = Parameter(
                field,
                many,
                picture=item == inspect.CustomType(Picture),
                file=isinstance(item, inspect.BytesType),
                for_engine=issubclass(struct, Filters),
            )
    return parameters


def read_arguments(parameters: dict[str, Parameter]) -> dict[str, Any]:
    sent = _sent()
    if unknown := sorted(sent.keys() - parameters.keys()):
        known = ", ".join(parameters) or "none"
        raise BadRequestError(f"unknown option {unknown[0][:60]!r}: this call takes {known}")
    for name, parameter in parameters.items():
        if parameter.field.required and name not in sent:
            raise BadRequestError(f"{name} is missing: send it as a form field")
    return {name: _argument(parameters[name], values) for name, values in sent.items()}


def _sent() -> dict[str, list[str | FileStorage]]:
    # Werkzeug's own parser would spoil the name of a folder that is not UTF-8.
    query = request.query_string.decode(errors="surrogateescape")
    sent: dict[str, list[Any]] = parse_qs(query, keep_blank_values=True, errors="surrogateescape")
    for name, values in _posted() if request.method == "POST" else ():
        sent[name] = [*sent.get(name, []), *values]
    return sent


def _posted() -> list[tuple[str, list[str] | list[FileStorage]]]:
    kind = request.mimetype
    if kind == "application/x-www-form-urlencoded":
        request.max_content_length = MAX_TEXT
    elif kind != "multipart/form-data" and request.content_length:
        raise BadRequestError("the body is not a form: send multipart/form-data, as `curl -F` does")
    if sum(len(text) for _, text in request.form.items(multi=True)) > MAX_TEXT:
        abort(413)
    return [*request.form.lists(), *request.files.lists()]


def _argument(parameter: Parameter, values: list[str | FileStorage]) -> Any:
    name = parameter.field.name
    if len(values) > 1 and not parameter.many:
        raise BadRequestError(f"{name} is given {len(values)} times: give it once")
    if parameter.file:
        if isinstance(values[0], str):
            raise BadRequestError(f"{name} is text: upload a file (`curl -F {name}=@FILE`)")
        return values[0].read()
    if parameter.picture:
        pictures = [picture for value in values for picture in _pictures(name, value)]
        if len(pictures) > 1 and not parameter.many:
            raise BadRequestError(f"{name} is one picture: give further ones as like")
        return pictures if parameter.many else pictures[0]
    texts = [value for value in values if isinstance(value, str)]
    if len(texts) < len(values):
        raise BadRequestError(f"{name} is a file: send it as text")
    if texts == ["null"]:  # msgspec would take it for no value
        raise BadRequestError(f"bad {name} 'null': leave the option out")
    if parameter.for_engine:
        return texts if parameter.many else texts[0]
    pieces = [piece.strip() for text in texts if text for piece in text.split(",")]
    try:
        plain = pieces if parameter.many else texts[0]
        return msgspec.convert(plain, parameter.field.type, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        problem = str(error).replace("`", "").lower()
        raise BadRequestError(f"bad {name} {','.join(texts)[:60]!r}: {problem}") from None


def _pictures(name: str, value: str | FileStorage) -> list[bytes] | list[int]:
    if isinstance(value, FileStorage):
        return [value.read()]
    try:
        return [int(piece) for piece in value.split(",")]
    except ValueError:
        raise BadRequestError(
            f"bad {name} {value[:60]!r}: give an id, or upload a file (`curl -F {name}=@FILE`)"
        ) from None


def _bare(shape: inspect.Type) -> inspect.Type:
    return shape.type if isinstance(shape, inspect.Metadata) else shape
