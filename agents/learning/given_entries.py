"""The playbook entries that a run's agent had, and the run's messages without them."""

import re
from collections.abc import Sequence

from django.db.models import Case, Q, Value, When
from django.db.models.functions import Length, StrIndex
from pgvector.django import CosineDistance

from playbooks.models import Revision, Run
from playbooks.rendering import PREAMBLE, PREAMBLE_WITHOUT_KEYS
from playbooks.text import embeddings
from playbooks.traces.messages import Message

SHORTEST_RECOGNISED = 20  # Characters. A shorter entry could stand in a prompt by chance.
LONGEST_SEARCHED = 200_000
MARK = "[… playbook entries omitted …]\n"
# Each entry's text is first replaced by NUL, which stored text never holds. This pattern then matches a
# row of those NULs, with the headings, keys and counters around them.
_BLANKED = re.compile(
    r"(?:(?:^#+ .*\n\s*)?(?:^(?:- )?\[[^\]\n]{1,120}\][^\n\0]{0,60}|^- )?\0\s*)+", re.MULTILINE
)


def entries_given(run: Run, messages: Sequence[Message]) -> list[Revision]:
    """The entries that were served, cited or found in the prompt, as they were worded then.

    The cited ones come first, then those nearest to the task.
    """
    rows = run.evidence.filter(Q(served=True) | Q(cited=True), revision__isnull=False)
    recorded = dict(rows.values_list("entry_id", "revision_id"))
    prompt = "\n".join(messages[index]["content"] for index in _prompt_indexes(messages))[:LONGEST_SEARCHED]
    # A run that comes from a file names no context, yet its agent may have had the playbook all the same.
    pasted = (
        Revision.objects.filter(live_entry__playbook=run.playbook, live_entry__is_field_rule=False)
        .exclude(entry_id__in=recorded)
        .alias(length=Length("content"), place=StrIndex(Value(prompt), "content"))
        .filter(length__gte=SHORTEST_RECOGNISED, place__gt=0)
    )
    ids = [*recorded.values(), *pasted.values_list("pk", flat=True)]
    if not ids:
        return []
    distance = CosineDistance("embedding", embeddings.embed(run.task))
    return list(
        Revision.objects.filter(pk__in=ids)
        .select_related("entry")
        .defer("embedding", "summary_embedding")
        .order_by(
            Case(When(entry__key__in=run.cited or [], then=0), default=1),
            Case(When(embedded_with=embeddings.model_name(), then=distance)),
            "pk",
        )
    )


def without_entries(messages: Sequence[Message], given: Sequence[Revision]) -> list[Message]:
    """Left in the prompt, the playbook would be paid for twice and mistaken for something to learn."""
    texts = [revision.content for revision in given if len(revision.content) >= SHORTEST_RECOGNISED]
    texts.sort(key=len, reverse=True)  # One entry may contain another.
    result = list(messages)
    for index in _prompt_indexes(messages):
        content = messages[index]["content"]
        for text in [PREAMBLE, PREAMBLE_WITHOUT_KEYS, *texts]:
            content = content.replace(text, "\0")
        result[index] = {**messages[index], "content": _BLANKED.sub(MARK, content)}
    return result


def _prompt_indexes(messages: Sequence[Message]) -> list[int]:
    """Where a playbook goes: the system prompt or the first request."""
    first_request = [index for index, message in enumerate(messages) if message["role"] == "user"][:1]
    return [index for index, message in enumerate(messages) if message["role"] == "system"] + first_request
