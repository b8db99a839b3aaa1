"""Fetching a task's context, with the last good one to fall back on."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filmroom_client import places
from filmroom_client.errors import FilmroomError, log
from filmroom_client.transport import Transport
from filmroom_client.values import Context, encode


def choose_target(stage: str | None, release: int | str | None) -> dict[str, Any]:
    """The field of a request that says which release to read. Empty means production's."""
    if stage and release not in (None, ""):
        raise ValueError("Give Filmroom a stage or a release, not both.")
    if release not in (None, ""):
        if not str(release).isdecimal():
            raise ValueError(f"Filmroom's release is a whole number, not {release!r}.")
        return {"release": int(str(release))}
    if stage and stage not in ("staging", "production"):
        raise ValueError(f"Filmroom's stage is staging or production, not {stage!r}.")
    return {"stage": stage} if stage else {}


def default_target() -> dict[str, Any]:
    return choose_target(os.environ.get("FILMROOM_STAGE"), os.environ.get("FILMROOM_RELEASE"))


class Contexts:
    def __init__(self, folder: Path, transport: Transport, target: dict[str, Any]) -> None:
        self._folder, self._transport, self._target = folder, transport, target
        self._last: dict[Path, Context] = {}

    def fetch(self, body: dict[str, Any], target: dict[str, Any]) -> Context:
        target = target or self._target
        # Each target has its own file, so that production never falls back on what staging was given.
        suffix = "".join(f"-{value}" for value in target.values() if value != "production")
        file = self._folder / f"context{suffix}.json"
        try:
            answer = self._transport.ask("POST", "/context", body | target, expect="context_id")
        except FilmroomError as error:
            return self._fall_back(file, str(error))
        context = Context(
            text=answer["text"],
            id=answer["context_id"] or None,  # The server could not record it.
            release=answer["release"],
            keys=tuple(entry["key"] for entry in answer["entries"]),
            tokens=answer["tokens"],
            mode=answer.get("mode", ""),
            stage=answer.get("stage"),
            starts=tuple(answer.get("starts", ())),
        )
        # A text that follows earlier ones is no use by itself. A canary's would reach everyone in an outage.
        if not body["earlier"] and not answer.get("canary"):
            # Without its id: a second run under it would count one draw of withheld entries twice.
            self._remember(file, replace(context, id=None))
        return context

    def _remember(self, file: Path, context: Context) -> None:
        if context != self._last.get(file):
            self._last[file] = context
            try:
                places.write(file, encode(asdict(context)))
            except OSError as error:
                log.info("The last good context is kept in memory only: %s", error)

    def _fall_back(self, file: Path, reason: str) -> Context:
        last = self._last.get(file) or _read(file)
        if last is None:
            log.warning("Filmroom: going on without a playbook. %s", reason)
            return Context(fallback=reason)
        log.warning("Filmroom: using the last good context, from release %s. %s", last.release, reason)
        return replace(last, fallback=reason)


def _read(file: Path) -> Context | None:
    try:
        saved = json.loads(file.read_bytes())
        return Context(**{**saved, "keys": tuple(saved["keys"]), "starts": tuple(saved.get("starts", ()))})
    except (OSError, ValueError, TypeError, KeyError):
        return None
