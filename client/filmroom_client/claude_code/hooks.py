"""What the hooks do with each prompt, and at the end of a session."""

import json
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filmroom_client import places
from filmroom_client.blocking import Filmroom
from filmroom_client.claude_code import transcripts
from filmroom_client.values import Context, Receipt, encode

# Of longer text, Claude Code shows the model only a preview and the path of a file.
MAX_CHARS = 10_000
CUT = "\n[The rest of the playbook is left out: it is too long for a hook.]"
WAIT_SECONDS = 0.5
NOTE_DAYS = 90


def on_prompt(room: Filmroom, event: dict[str, Any]) -> dict[str, Any]:
    prompt = event["prompt"]
    context = _fitting_context(room, prompt)
    output: dict[str, Any] = {}
    if context.text:
        output["hookSpecificOutput"] = {
            "hookEventName": "UserPromptSubmit",
            "additionalContext": context.text,
        }
    notices = []
    if context.fallback:
        instead = "the last good context" if context.text else "no playbook"
        notices.append(f"Filmroom: using {instead}. {context.fallback}")
    # A run has one context. The first is the only one whose draw cannot depend on how the session went.
    if not (opening := _note(room, "opened", event["session_id"])).exists():
        if refused := len(room.outbox.refused()):
            notices.append(
                f"Filmroom refused {refused} report(s): see `filmroom-client status {room.playbook}`."
            )
        try:
            places.write(opening, encode({"context_id": context.id}))
        except OSError as error:
            notices.append(f"Filmroom cannot keep notes on this session: {error}.")
    if notices:
        output["systemMessage"] = " ".join(notices)
    return output


def on_end(room: Filmroom, event: dict[str, Any]) -> None:
    """Leave the sending to a process that outlives Claude Code, which waits only a moment for this hook."""
    command = [sys.executable, "-P", "-m", "filmroom_client", "claude-code", "send", room.playbook]
    command += ["--url", room.url, "--session", event["session_id"], event["transcript_path"]]
    if not Path(event["transcript_path"]).exists():  # Nothing was said.
        return
    room.folder.mkdir(parents=True, exist_ok=True)
    with (room.folder / "hooks.log").open("ab") as output:
        sender = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    with suppress(subprocess.TimeoutExpired):  # In a container, nothing may outlive Claude Code.
        sender.wait(WAIT_SECONDS)


def send(room: Filmroom, transcript: Path, session: str) -> Receipt | None:
    """Report the turns that no earlier run holds. None if there are none.

    The first run takes the session's id, as it would if the file were imported. The server never changes
    a stored run, so the later turns of a resumed session make a run of their own.
    """
    lines = transcripts.conversation(transcript)
    if not lines:
        raise ValueError(
            f"{transcript} holds no conversation as Claude Code writes one: JSON Lines, in UTF-8."
        )
    # Kept under the first line's id, which a fork of the session shares.
    ledger = _note(room, "sent", lines[0]["uuid"])
    sent = set(_read(ledger).get("lines", []))
    fresh = [line for line in lines if line["uuid"] not in sent]
    replies = [line["message"] for line in fresh if line["type"] == "assistant"]
    opening = _note(room, "opened", session)
    receipt = None
    if replies:
        receipt = room.report(
            transcripts.messages(fresh),
            id=f"{session}-{fresh[0]['uuid'][:8]}" if sent else session,
            context_id=_read(opening).get("context_id"),
            model=replies[-1].get("model"),
            tags=["claude-code", *(["resumed"] if sent else [])],
        )
        if receipt.fate == "lost":
            return receipt
        places.write(ledger, encode({"lines": [*sent, *(line["uuid"] for line in fresh)]}))
    opening.unlink(missing_ok=True)
    _forget_old_notes(room)
    return receipt


def _fitting_context(room: Filmroom, prompt: str) -> Context:
    context = room.context(prompt)
    for _ in range(2):
        if _length(context.text) <= MAX_CHARS or context.fallback:
            break
        # The gate knows better than a cut which entries to leave out.
        budget = int(0.95 * context.tokens * MAX_CHARS / _length(context.text))
        context = room.context(prompt, budget_tokens=max(budget, 1))
    if _length(context.text) <= MAX_CHARS:
        return context
    # Pinned entries ignore the budget. Half a rule can say the opposite, so the cut falls between entries.
    starts = [
        found.start() for found in re.finditer(r"^\[(\S+)\] ", context.text, re.M) if found[1] in context.keys
    ]
    end = max((at for at in starts if _length(context.text[:at] + CUT) <= MAX_CHARS), default=0)
    # Without its id, since the server would count entries as served that the model never saw.
    return replace(context, text=context.text[:end] + CUT, id=None)


def _length(text: str) -> int:
    """As JavaScript counts it."""
    return len(text.encode("utf-16-le", errors="replace")) // 2


def _note(room: Filmroom, kind: str, name: str) -> Path:
    return room.folder / "sessions" / f"{kind}-{places.digest(name)}.json"


def _read(note: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(note.read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}


def _forget_old_notes(room: Filmroom) -> None:
    for note in (room.folder / "sessions").glob("*.json"):
        with suppress(FileNotFoundError):
            if note.stat().st_mtime < time.time() - NOTE_DAYS * 86_400:
                note.unlink()
