"""Pieces for the shapes of replies.

A local server turns a JSON schema into a grammar, so a small model can be kept from rambling, and from
naming what does not exist, by a schema built for the one request.
"""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, StringConstraints

Schema = dict[str, Any]
Said = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

# Claude's structured output may change the case of an enum's value.
ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def record(**fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def some(item: Schema, least: int, most: int) -> Schema:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}


def text(most: int) -> Schema:
    return {"type": "string", "minLength": 1, "maxLength": most}


def one_of(values: Iterable[str | int]) -> Schema:
    return {"enum": list(values)}
