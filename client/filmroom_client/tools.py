"""Ready-made tools, with which a model fetches what the gate left out. They never raise."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from filmroom_client.errors import FilmroomError, log
from filmroom_client.threads import off_loop
from filmroom_client.values import as_text

ARGUMENTS = {"fetch_document": "key", "fetch_payload": "ref"}


class Tools:
    def __init__(self, document: Callable[[str], str], payload: Callable[[str], Any]) -> None:
        self._document, self._payload = document, payload

    def fetch_document(self, key: str) -> str:
        """Read a playbook document or entry that was named but not shown. Give that name as the key."""
        return _answer(f"document {key}", lambda: self._document(key))

    def fetch_payload(self, ref: str) -> str:
        """Get a tool's whole result, by the ref in its note on omitted fields. Use it if you need one."""
        return _answer(f"payload {ref}", lambda: self._payload(ref))

    def __contains__(self, name: str) -> bool:
        return name in ARGUMENTS

    def functions(self) -> list[Callable[..., Any]]:
        """For frameworks that make tools of functions."""
        return [getattr(self, name) for name in ARGUMENTS]

    def anthropic(self) -> list[Any]:
        return _definitions("input_schema")

    def openai(self) -> list[Any]:
        """For Chat Completions."""
        return [{"type": "function", "function": tool} for tool in _definitions("parameters")]

    def call(self, name: str, arguments: Mapping[str, Any]) -> str:
        """Answer a model's call to one of these tools."""
        if name not in self:
            return f"Error: there is no tool named {name}."
        value = arguments.get(ARGUMENTS[name])
        if not isinstance(value, str) or not value.strip():
            return f"Error: {name} needs the argument {ARGUMENTS[name]}, as text."
        return str(getattr(self, name)(value))


class AsyncTools:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self.anthropic, self.openai = tools.anthropic, tools.openai

    async def fetch_document(self, key: str) -> str:
        return await off_loop(self._tools.fetch_document, key)

    async def fetch_payload(self, ref: str) -> str:
        return await off_loop(self._tools.fetch_payload, ref)

    fetch_document.__doc__ = Tools.fetch_document.__doc__
    fetch_payload.__doc__ = Tools.fetch_payload.__doc__

    def __contains__(self, name: str) -> bool:
        return name in self._tools

    def functions(self) -> list[Callable[..., Any]]:
        return [self.fetch_document, self.fetch_payload]

    async def call(self, name: str, arguments: Mapping[str, Any]) -> str:
        return await off_loop(self._tools.call, name, arguments)


def _definitions(schema_field: str) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "description": inspect.getdoc(getattr(Tools, name)),
            schema_field: {
                "type": "object",
                "properties": {argument: {"type": "string"}},
                "required": [argument],
                "additionalProperties": False,
            },
        }
        for name, argument in ARGUMENTS.items()
    ]


def _answer(what: str, fetch: Callable[[], Any]) -> str:
    try:
        found = fetch()
    except FilmroomError as error:
        log.warning("Filmroom: the model could not fetch the %s. %s", what, error)
        return f"Error: the {what} cannot be fetched. {error}"
    return as_text(found)
