"""An MCP server for one playbook. Whatever the token's role, it has no tool that decides anything."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool, ToolAnnotations

from filmroom_client.blocking import Filmroom, Verdict
from filmroom_client.errors import FilmroomError
from filmroom_client.places import digest
from filmroom_client.threads import off_loop
from filmroom_client.values import as_text, heading_note

INSTRUCTIONS = (
    "Filmroom holds this team's playbook: lessons from earlier tasks, each approved by a person. "
    "Call get_context before you start a task and report_outcome when you finish it. "
    "If you learn something that would help on other tasks, call propose_lesson."
)
EXCERPT_CHARS = 500
READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    try:
        yield
    except FilmroomError as error:
        raise ToolError(str(error)) from error


class Server(MCPServer):
    def __init__(self, room: Filmroom) -> None:
        super().__init__("filmroom", instructions=INSTRUCTIONS, log_level="WARNING")
        self._room, self._cites = room, False

    def cites(self) -> bool:
        """The playbook's `citations`, as last heard. Until it is known, nothing is asked for."""
        with suppress(FilmroomError):
            self._cites = self._room.describe().get("citations", True)
        return self._cites

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        return tools if await off_loop(self.cites) else [_without_citing(tool) for tool in tools]


def _without_citing(tool: Tool) -> Tool:
    fields = {name: field for name, field in tool.input_schema["properties"].items() if name != "cited"}
    description = re.sub(r"(?m)^ *cited: .*\n", "", tool.description or "")
    return tool.model_copy(
        update={"description": description, "input_schema": {**tool.input_schema, "properties": fields}}
    )


def build(room: Filmroom) -> MCPServer:
    server = Server(room)
    reported: set[str] = set()

    @server.tool(annotations=READS, structured_output=False)
    def get_context(task: str, conversation: str | None = None) -> str:
        """Get the approved lessons that apply to a task. Give the task in the user's own words.

        conversation: the id of the ticket or chat that the task belongs to, if you were given one.
        """
        context = room.context(task, conversation=conversation)
        if not context.fallback:
            return f"{context.text or 'No lesson applies to this task.'}\n\ncontext_id: {context.id}"
        if not context.text:
            raise ToolError(f"Go on without the playbook. {context.fallback}")
        return (
            f"{context.text}\n\nThis is the last context fetched, not one for this task. {context.fallback}"
        )

    @server.tool(annotations=READS, structured_output=False)
    def search_playbook(query: str, limit: int = 10, context_id: str | None = None) -> str:
        """Find lessons and documents by words or meaning, best first. Pass get_context's context_id."""
        with _told_to_the_model():
            found = room.search(query, limit=limit, context_id=context_id)
        return "\n\n".join(map(_excerpt, found)) or "Nothing matches."

    @server.tool(annotations=READS, structured_output=False)
    def fetch_document(key: str, context_id: str | None = None) -> str:
        """Read a whole document or lesson by the name it was listed under. Pass get_context's context_id."""
        with _told_to_the_model():
            return room.document(key, context_id=context_id)

    @server.tool(annotations=READS, structured_output=False)
    def fetch_payload(ref: str) -> str:
        """Get a tool's whole result, by the ref in its note on omitted fields."""
        with _told_to_the_model():
            return as_text(room.payload(ref))

    @server.tool(annotations=ADDS, structured_output=False)
    def propose_lesson(
        lesson: str,
        applies_when: str,
        evidence: str,
        section: str | None = None,
        replaces: str | None = None,
        run_id: str | None = None,
    ) -> str:
        """Propose a lesson for a person to review. It reaches no agent until they approve it.

        lesson: one or two sentences that say when to do what, and why, with nothing peculiar to this task.
        applies_when: one line describing the tasks that it is for.
        evidence: what happened that shows it, for the reviewer.
        replaces: the lesson that this one corrects, as search_playbook names it.
        run_id: from report_outcome, to link the lesson to that run.
        """
        with _told_to_the_model():
            delta = room.propose(
                lesson,
                replaces=replaces,
                summary=applies_when,
                rationale=evidence,
                section=section,
                runs=[run_id] if run_id else None,
            )
        if delta["status"] == "pending":
            return f"Proposed as delta {delta['id']}. It waits for a person's review."
        reason = delta["reason"] if server.cites() else ""  # A reviewer's reason often names keys.
        return f"This repeats delta {delta['id']}, which is {delta['status']}. {reason}".strip()

    @server.tool(annotations=ADDS, structured_output=False)
    def report_outcome(
        task: str,
        account: str,
        success: bool,
        feedback: str | None = None,
        cited: list[str] | None = None,
        context_id: str | None = None,
        expected: str | None = None,
        conversation: str | None = None,
        started_at: datetime | None = None,
        usage: dict[str, float] | None = None,
    ) -> str:
        """Report how a task went, so that lessons can be drawn from it. It counts as your own judgement.

        account: what you did, in order, with any errors word for word.
        feedback: what showed success or failure, such as a test's output or the user's correction.
        cited: the keys of the lessons that you applied.
        context_id: from get_context. Report the same task under it again to correct its outcome.
        expected: the right answer, if a test or the user gave one.
        conversation: as for get_context. Reports that share it make one run.
        started_at: when you began the task, if you know.
        usage: what it took, if you know: input_tokens, output_tokens, cost in dollars, seconds.
        """
        messages = [{"role": "user", "content": task}, {"role": "assistant", "content": account}]
        # The id is ours, so a model can correct its own verdict but never one that a check gave elsewhere.
        receipt = room.report(
            messages,
            task=task,
            id=f"mcp-{digest(context_id + task)}" if context_id else None,
            context_id=context_id,
            conversation=conversation,
            started_at=started_at,
            usage=usage,
            cited=cited,
            tags=["mcp"],
            success=success,
            source="model",
            feedback=feedback,
            expected=expected,
        )
        if context_id and receipt.run_id in reported:
            verdict: Verdict = {"source": "model", "feedback": feedback, "expected": expected}
            if conversation:  # It may be another program's. As one more turn, this cannot overrule a check.
                receipt = room.report([], task=task, conversation=conversation, success=success, **verdict)
            else:
                receipt = room.outcome(receipt.run_id, success, **verdict)
        if receipt.fate in ("refused", "lost"):
            raise ToolError(f"The report was not stored. {receipt.reason}")
        reported.add(receipt.run_id)
        if receipt.fate == "waiting":
            return f"The report is kept on disk and will be sent later. {receipt.reason}"
        return f"Reported. run_id: {receipt.run_id}"

    return server


def _excerpt(entry: dict[str, Any]) -> str:
    text = "\n".join(filter(None, [entry["summary"], entry["content"]]))
    rest = "... (fetch_document has the rest)" if len(text) > EXCERPT_CHARS else ""
    return f"[{entry['key']}] {text[:EXCERPT_CHARS]}{rest}{heading_note(entry)}"
