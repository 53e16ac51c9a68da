"""Requests from the proto3 JSON mapping.

Protobuf's own JSON parser is pure Python, quotes patients' values in its errors and takes `false` for 0. So
pydantic's compiled validator checks the document, against a schema read off the proto's descriptors.
"""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from pydantic_core import SchemaValidator, ValidationError
from pydantic_core import core_schema as schemas

from nextscreen.errors import InputError
from nextscreen.v1 import screening_pb2 as pb

INT32_MAX = 2**31 - 1
MAX_KEY_CHARACTERS = 64
WORDING = {
    "extra_forbidden": "is not a known field; check its spelling",
    "dict_type": "must be a JSON object",
    "list_type": "must be a JSON array",
    "string_type": "must be a string",
}


def _one_of(problem: str, *choices: Any) -> Any:
    return schemas.union_schema(
        list(choices), mode="left_to_right", custom_error_type="wrong_value", custom_error_message=problem
    )


def _value_schema(field: Any) -> Any:
    text = schemas.str_schema(strict=True)
    if field.message_type:
        return _message_schema(field.message_type)
    if field.type == FieldDescriptor.TYPE_STRING:
        return text
    number = schemas.float_schema(strict=True)
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        return _one_of("must be a number", number, schemas.chain_schema([text, schemas.float_schema()]))
    whole = schemas.int_schema(ge=-INT32_MAX, le=INT32_MAX)
    if field.enum_type:
        names = [value.name for value in field.enum_type.values]
        problem = f"must be one of {', '.join(names[1:])}"
        return _one_of(problem, schemas.literal_schema(names), schemas.chain_schema([number, whole]))
    spelt = (schemas.chain_schema([form, whole]) for form in (number, text))
    return _one_of("must be a whole number", {**whole, "strict": True}, *spelt)


def _field_schema(field: Any) -> Any:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return schemas.dict_schema(*map(_value_schema, field.message_type.fields))
    return schemas.list_schema(_value_schema(field), fail_fast=True) if field.is_repeated else _value_schema(field)


def _message_schema(message: Any) -> Any:
    fields = {
        field.name: schemas.typed_dict_field(
            schemas.nullable_schema(_field_schema(field)),
            required=False,
            validation_alias=[[field.name], [field.json_name]] if field.name != field.json_name else None,
        )
        for field in message.fields
    }
    return schemas.typed_dict_schema(fields, extra_behavior="forbid")  # a misspelt "conditions" must not pass


_REQUEST = SchemaValidator(_message_schema(pb.RecommendRequest.DESCRIPTOR))
_PROGRAMMES = [field.name for field in pb.RecommendRequest.DESCRIPTOR.oneofs_by_name["programme"].fields]


def parse_request(document: object) -> pb.RecommendRequest:
    """The request that a decoded JSON value spells."""
    try:
        fields = _REQUEST.validate_python(document)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        path = "".join(
            f"[{step}]" if isinstance(step, int) else f".{step[:MAX_KEY_CHARACTERS]}" for step in fault["loc"]
        )
        raise InputError(path[1:] or "request", WORDING.get(fault["type"], fault["msg"])) from None
    if len([name for name in _PROGRAMMES if fields.get(name) is not None]) > 1:
        raise InputError("programme", f"send only one of {', '.join(_PROGRAMMES)} in a request")
    return pb.RecommendRequest(**fields)
