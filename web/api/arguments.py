"""From a query string and a form or JSON body to a view's arguments. Text is never a path.

A form is first turned into the JSON that it stands for, so that both are checked in one way.
"""

import contextlib
import enum
import io
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias
from urllib.parse import parse_qs

import msgspec
from flask import abort, request
from msgspec import inspect
from werkzeug.datastructures import FileStorage
from werkzeug.routing import BaseConverter

from engine.errors import BadRequestError
from engine.filters import Filters
from engine.images import Key, parse_reference
from web.limits import MAX_TEXT

_WITHOUT_BODY = ("GET", "HEAD")
_FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")

_FormValue: TypeAlias = str | FileStorage


class Base64File(msgspec.Struct, forbid_unknown_fields=True):
    """A file's content, where JSON has to carry it."""

    base64: bytes


IdOrKey: TypeAlias = int | str  # a view gets an `int` or a `Key`
IdKeyOrFile: TypeAlias = int | str | Base64File  # the same, or `bytes`


class Kind(enum.Enum):
    """How a field, or each item of a list, is sent."""

    PLAIN = enum.auto()  # in a form, commas may part a list
    TEXT = enum.auto()
    OPTION = enum.auto()  # passed on as it comes, since the engine checks its own options
    OBJECT = enum.auto()  # in a form, as JSON text
    FILE = enum.auto()
    ID_OR_KEY = enum.auto()
    ID_KEY_OR_FILE = enum.auto()


@dataclass(frozen=True)
class Parameter:
    field: msgspec.structs.FieldInfo
    kind: Kind
    many: bool

    @property
    def takes_files(self) -> bool:
        return self.kind in (Kind.FILE, Kind.ID_KEY_OR_FILE)


Parameters: TypeAlias = dict[str, Parameter]


def parameters_of(types: Iterable[type[msgspec.Struct]]) -> Parameters:
    parameters = {}
    for struct in types:
        for field in msgspec.structs.fields(struct):
            shapes = _alternatives(inspect.type_info(field.type))
            items = [getattr(shape, "item_type", None) for shape in shapes]
            shapes = next((_alternatives(item) for item in items if item), shapes)
            kind = Kind.OPTION if issubclass(struct, Filters) else _kind(shapes)
            parameters[field.name] = Parameter(field, kind, many=any(items))
    return parameters


@contextlib.contextmanager
def received() -> Iterator[None]:
    """Take the body in, to disk if it is large: a slow client takes its time here and only here."""
    if request.method in _WITHOUT_BODY:
        yield
        return
    if request.mimetype == "application/x-www-form-urlencoded":
        request.max_content_length = MAX_TEXT
    with tempfile.SpooledTemporaryFile(MAX_TEXT) as body:
        shutil.copyfileobj(request.stream, body)
        # To gunicorn, a dropped connection is the body's end. Half a picture may well decode.
        if body.tell() < (request.content_length or 0):
            abort(400, f"the body ended after {body.tell():,} of {request.content_length:,} bytes")
        body.seek(0)
        request.stream = body
        yield


def read_arguments(parameters: Parameters) -> dict[str, Any]:
    """The arguments in a request that has been `received`."""
    form, document = _sent(parameters)
    _refuse_unknown(parameters, form)
    if twice := sorted(form.keys() & document.keys()):
        raise BadRequestError(f"{twice[0]} is in both the query string and the body: give it once")
    document |= {name: _as_json(parameters[name], values) for name, values in form.items()}
    return arguments_of(parameters, document)


def arguments_of(parameters: Parameters, document: dict[str, Any]) -> dict[str, Any]:
    """The arguments in a JSON object, where null stands for leaving one out."""
    _refuse_unknown(parameters, document)
    given = {name: value for name, value in document.items() if value is not None}
    for name, parameter in parameters.items():
        if parameter.field.required and name not in given:
            raise BadRequestError(f"{name} is missing: send it in the body")
    return {name: _argument(parameters[name], value) for name, value in given.items()}


class KeyInPath(BaseConverter):
    """Any text at all, slashes included."""

    regex = r"(?s:.+?)"
    part_isolating = False
    weight = 200

    def to_python(self, value: str) -> Any:
        # Werkzeug would make one key of all those that differ only in bytes that are not UTF-8.
        if request.environ["PATH_INFO"].count("\xef\xbf\xbd") != value.count("\ufffd"):
            abort(400, "the key is not UTF-8: percent-encode its UTF-8 bytes")
        return value


class ImageInPath(KeyInPath):
    """An id or a key."""

    def to_python(self, value: str) -> Any:
        return parse_reference(super().to_python(value))


# What was sent


def _sent(parameters: Parameters) -> tuple[dict[str, list[_FormValue]], dict[str, Any]]:
    """The fields of the query string and the form, and those of a JSON body."""
    # Werkzeug's own parser would spoil the name of a folder that is not UTF-8.
    query = request.query_string.decode(errors="surrogateescape")
    form: dict[str, list[Any]] = parse_qs(query, keep_blank_values=True, errors="surrogateescape")
    if request.method in _WITHOUT_BODY:
        return form, {}
    if sum(len(text) for _, text in request.form.items(multi=True)) > MAX_TEXT:
        abort(413)
    for name, value in [*request.form.items(multi=True), *request.files.items(multi=True)]:
        form.setdefault(name, []).append(value)
    if request.mimetype in _FORMS or not (body := request.stream.read()):
        return form, {}
    if request.is_json:
        return form, _json_object(body)
    if "image" in parameters and re.match(r"image/|.*octet-stream|$", request.mimetype):
        form.setdefault("image", []).append(FileStorage(io.BytesIO(body)))
        return form, {}
    raise BadRequestError(
        "the body is not a form or JSON: send multipart/form-data, as `curl -F` does, "
        "or application/json"
    )


def _json_object(body: bytes) -> dict[str, Any]:
    # Each value takes far more memory than it took bytes, and an escape may hide a comma.
    if body.count(b",") + body.count(b"\\u") > MAX_TEXT:
        abort(413)
    if not isinstance(document := _parsed("the body", body), dict):
        raise BadRequestError('the body is not a JSON object: send {"NAME": VALUE, ...}')
    return document


def _parsed(what: str, text: bytes | str) -> Any:
    try:
        return json.loads(text)  # unlike msgspec, it takes the escapes of names that are not UTF-8
    except (ValueError, RecursionError) as error:
        raise BadRequestError(f"{what} is not valid JSON: {error}") from None


def _refuse_unknown(parameters: Parameters, names: Iterable[str]) -> None:
    if unknown := sorted(set(names) - parameters.keys()):
        known = ", ".join(parameters) or "none"
        raise BadRequestError(f"unknown option {unknown[0][:60]!r}: this call takes {known}")


# From a form to JSON


def _as_json(parameter: Parameter, values: list[_FormValue]) -> Any:
    name = parameter.field.name
    if len(values) > 1 and not parameter.many:
        raise BadRequestError(f"{name} is given {len(values)} times: give it once")
    items = [item for value in values for item in _items(parameter, value)]
    return items if parameter.many else items[0]


def _items(parameter: Parameter, value: _FormValue) -> list[Any]:
    """What one field of a form holds: several items, if it is a list with commas."""
    name, kind = parameter.field.name, parameter.kind
    if isinstance(value, FileStorage):
        if parameter.takes_files:
            return [Base64File(value.read())]
        if kind is not Kind.OBJECT:
            raise BadRequestError(f"{name} is a file: send it as text")
        if len(content := value.read(MAX_TEXT + 1)) > MAX_TEXT:
            abort(413)
        value = content.decode(errors="surrogateescape")  # browsers send typed parts as files
    if kind is Kind.FILE:
        raise BadRequestError(f"{name} is text: upload a file (`curl -F {name}=@FILE`)")
    if kind is Kind.OBJECT:
        parsed = _parsed(name, value)
        return parsed if parameter.many and isinstance(parsed, list) else [parsed]
    if kind in (Kind.ID_OR_KEY, Kind.ID_KEY_OR_FILE):
        return _ids_and_keys(value, parameter.many)
    if value == "null" and kind is not Kind.TEXT:  # msgspec would take it for no value
        raise BadRequestError(f"bad {name} 'null': leave the option out")
    return _pieces(value) if parameter.many and kind is Kind.PLAIN else [value]


def _ids_and_keys(text: str, many: bool) -> list[int | str]:
    """Digits are an id, and other text is a key. After `key:`, digits and commas are text too."""
    pieces = [text]
    if many:
        pieces = re.split(",(?=key:)", text) if text.startswith("key:") else _pieces(text)
    return [int(it) if isinstance(parse_reference(it), int) else it for it in pieces]


def _pieces(text: str) -> list[str]:
    return [piece.strip() for piece in text.split(",") if text]


# From JSON to an argument


def _argument(parameter: Parameter, value: Any) -> Any:
    if parameter.kind is Kind.OPTION:
        return value
    name = parameter.field.name
    items = value if parameter.many and isinstance(value, list) else [value]
    try:
        if parameter.kind is Kind.FILE:
            items = [msgspec.convert(item, Base64File).base64 for item in items]
        sent = items if parameter.many else items[0]
        checked = msgspec.convert(sent, parameter.field.type, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        problem = str(error).replace("`", "").replace(" - at $", f", at {name}")
        if parameter.takes_files:
            problem += '; in JSON, a file is {"base64": "..."}'
        shown = "" if parameter.many or parameter.takes_files else f" {str(value)[:60]!r}"
        raise BadRequestError(f"bad {name}{shown}: {problem[0].lower()}{problem[1:]}") from None
    if parameter.kind in (Kind.ID_OR_KEY, Kind.ID_KEY_OR_FILE):
        return list(map(_named, checked)) if parameter.many else _named(checked)
    return checked


def _named(image: IdKeyOrFile) -> int | Key | bytes:
    if isinstance(image, str):  # in JSON an id is a number, so digits in quotes are a key
        return Key(image.removeprefix("key:"))
    return image.base64 if isinstance(image, Base64File) else image


# Reading types


def _alternatives(shape: inspect.Type) -> list[inspect.Type]:
    """The types that a value may have, other than null."""
    if isinstance(shape, inspect.Metadata):
        return _alternatives(shape.type)
    if isinstance(shape, inspect.UnionType):
        return [alternative for member in shape.types for alternative in _alternatives(member)]
    return [] if isinstance(shape, inspect.NoneType) else [shape]


def _kind(shapes: list[inspect.Type]) -> Kind:
    types = set(map(type, shapes))
    if {inspect.IntType, inspect.StrType} <= types:
        return Kind.ID_KEY_OR_FILE if inspect.StructType in types else Kind.ID_OR_KEY
    if inspect.BytesType in types:
        return Kind.FILE
    if types == {inspect.StrType}:
        return Kind.TEXT
    return Kind.OBJECT if types & {inspect.StructType, inspect.DictType} else Kind.PLAIN
