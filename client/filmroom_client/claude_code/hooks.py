"""What the hooks do with each prompt, and at the end of a session."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from filmroom_client import places
from filmroom_client.blocking import Filmroom
from filmroom_client.claude_code import transcripts, turns
from filmroom_client.values import Context, Receipt, encode

# Of longer text, Claude Code shows the model only a preview and the path of a file.
MAX_CHARS = 10_000
CUT = "\n[The rest of the playbook is left out: it is too long for a hook.]"
WAIT_SECONDS = 0.5
NOTE_DAYS = 90
MAX_CONTEXTS = 500  # As many as one request may name.
FATES = ("sent", "waiting", "refused", "lost")
# The hook also fires when Claude Code speaks in the user's name, as it does when a background task ends.
MACHINE_MADE = re.compile(
    r"(?:\s*<(task-notification|system-reminder|teammate-message|local-command-\w+|bash-std\w+)\b[^>]*>"
    r"(?>.*?</\1>))*\s*",
    re.DOTALL,
)
FORGETTING = re.compile(
    rb'"subtype":\s*"compact_boundary"|"isCompactSummary":\s*true|"content":\s*"<command-name>/clear<'
)


@dataclass
class Session:
    """What the hooks remember of a session from one prompt to the next."""

    prompts: list[tuple[str, str | None]] = field(default_factory=list)  # Not yet sent: marks and contexts.
    # What the model has been given: contexts by their ids, and text that has no id by its digest.
    contexts: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    scanned: int = 0  # Bytes of the transcript that have been searched for a compaction.

    @classmethod
    def read(cls, note: Path) -> Self:
        saved = _read(note)
        if "context_id" in saved:  # Version 0.1.0 kept only the first prompt's context.
            return cls([("", saved["context_id"])])
        return cls(**saved)


def on_prompt(room: Filmroom, event: dict[str, Any]) -> dict[str, Any]:
    prompt, note = event["prompt"], _note(room, "opened", event["session_id"])
    if MACHINE_MADE.fullmatch(prompt):
        return {}
    session = Session.read(note)
    _forget_if_compacted(session, event.get("transcript_path"))
    context = _fitting_context(room, prompt, event["session_id"], session.contexts)
    has_playbook = bool(session.contexts or session.texts)
    is_repeat = places.digest(context.text) in session.texts or (context.fallback and has_playbook)
    output: dict[str, Any] = {}
    if context.text and not is_repeat:
        output["hookSpecificOutput"] = {
            "hookEventName": "UserPromptSubmit",
            "additionalContext": context.text,
        }
        if context.id:
            session.contexts = [*session.contexts, context.id][-MAX_CONTEXTS:]
        else:
            session.texts.append(places.digest(context.text))
    notices = []
    if context.fallback:
        instead = "the last good context" if context.text or has_playbook else "no playbook"
        notices.append(f"Filmroom: using {instead}. {context.fallback}")
    if not session.prompts and (refused := len(room.outbox.refused())):
        notices.append(f"Filmroom refused {refused} report(s): see `filmroom-client status {room.playbook}`.")
    session.prompts.append((turns.mark(prompt), context.id))
    try:
        places.write(note, encode(session))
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
    """Report the turns that have not been sent. Returns the worst receipt, or None if there are none.

    The conversation takes the session's id, as the run would if the file were imported.
    """
    lines = transcripts.conversation(transcript)
    if not lines:
        raise ValueError(
            f"{transcript} holds no conversation as Claude Code writes one: JSON Lines, in UTF-8."
        )
    # Kept under the first line's id, which a fork of the session shares.
    ledger = _note(room, "sent", lines[0]["uuid"])
    sent = set(_read(ledger).get("lines", []))
    fresh = turns.split([line for line in lines if line["uuid"] not in sent])
    tags = ["claude-code", *(["resumed"] if sent else [])]
    note = _note(room, "opened", session)
    prompts = Session.read(note).prompts
    turns.link(fresh, prompts)
    worst = None
    for turn in fresh:
        receipt = room.report(
            transcripts.messages(turn.lines),
            id=f"{session}-{turn.lines[0]['uuid']}",
            conversation=session,
            context_id=turn.context_id,
            started_at=turn.started_at,
            usage=turn.usage,
            model=turn.replies[-1].get("model"),
            tags=tags,
        )
        worst = replace(max(worst or receipt, receipt, key=lambda one: FATES.index(one.fate)), run_id=session)
        if receipt.fate == "lost":
            return worst
        sent.update(line["uuid"] for line in turn.lines)
        places.write(ledger, encode({"lines": sent}))
    if prompts:  # It is read again, since the session may have been resumed meanwhile.
        noted = Session.read(note)
        places.write(note, encode(replace(noted, prompts=noted.prompts[len(prompts) :])))
    _forget_old_notes(room)
    return worst


def _forget_if_compacted(session: Session, transcript: str | None) -> None:
    """After a compaction or /clear the model no longer has what it was given. The transcript shows both."""
    if not transcript:
        return
    try:
        with Path(transcript).open("rb") as file:
            is_replaced = file.seek(0, os.SEEK_END) < session.scanned
            file.seek(0 if is_replaced else session.scanned)
            # With nothing to forget, a long transcript need not be read.
            if is_replaced or ((session.contexts or session.texts) and any(map(FORGETTING.search, file))):
                session.contexts, session.texts = [], []
            session.scanned = file.seek(0, os.SEEK_END)
    except OSError:  # It is written only after the first prompt.
        return


def _fitting_context(room: Filmroom, prompt: str, conversation: str, earlier: list[str]) -> Context:
    context = room.context(prompt, conversation=conversation, earlier=earlier)
    for _ in range(2):
        if _length(context.text) <= MAX_CHARS or context.fallback:
            break
        # The gate knows better than a cut which entries to leave out.
        budget = int(0.95 * context.tokens * MAX_CHARS / _length(context.text))
        context = room.context(
            prompt, conversation=conversation, earlier=earlier, budget_tokens=max(budget, 1)
        )
    if _length(context.text) <= MAX_CHARS:
        return context
    # Pinned entries ignore the budget. Half a rule can say the opposite, so the cut falls between entries.
    marks = re.finditer(r"^\[(\S+)\] ", context.text, re.M)
    starts = context.starts or [found.start() for found in marks if found[1] in context.keys]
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
