"""Fetching a task's context, with the last good one to fall back on."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filmroom_client import places
from filmroom_client.errors import FilmroomError, log
from filmroom_client.transport import Transport
from filmroom_client.values import Context, encode


class Contexts:
    def __init__(self, file: Path, transport: Transport) -> None:
        self._file, self._transport = file, transport
        self._last: Context | None = None

    def fetch(self, body: dict[str, Any]) -> Context:
        try:
            answer = self._transport.ask("POST", "/context", body, expect="context_id")
        except FilmroomError as error:
            return self._fall_back(str(error))
        context = Context(
            text=answer["text"],
            id=answer["context_id"],
            release=answer["release"],
            keys=tuple(entry["key"] for entry in answer["entries"]),
            tokens=answer["tokens"],
            mode=answer.get("mode", ""),
        )
        if not body["earlier"]:  # Otherwise the text is only an addition, and no use by itself.
            # Without its id: a second run under it would count one draw of withheld entries twice.
            self._remember(replace(context, id=None))
        return context

    def _remember(self, context: Context) -> None:
        if context != self._last:
            self._last = context
            try:
                places.write(self._file, encode(asdict(context)))
            except OSError as error:
                log.info("The last good context is kept in memory only: %s", error)

    def _fall_back(self, reason: str) -> Context:
        last = self._last or self._saved()
        if last is None:
            log.warning("Filmroom: going on without a playbook. %s", reason)
            return Context(fallback=reason)
        log.warning("Filmroom: using the last good context, from release %s. %s", last.release, reason)
        return replace(last, fallback=reason)

    def _saved(self) -> Context | None:
        try:
            saved = json.loads(self._file.read_bytes())
            return Context(**{**saved, "keys": tuple(saved["keys"])})
        except (OSError, ValueError, TypeError, KeyError):
            return None
