"""The playbook entries that a run's agent had, and the run's messages without them."""

import re
from collections.abc import Sequence

from django.db.models import Case, Q, Value, When
from django.db.models.functions import Concat, Length, StrIndex
from pgvector.django import CosineDistance

from playbooks.models import Revision, Run
from playbooks.rendering import PREAMBLE, PREAMBLE_WITHOUT_KEYS, render_entry
from playbooks.text import embeddings
from playbooks.traces.messages import Message

SHORTEST_RECOGNISED = 20  # Characters. Without its key, a shorter text could stand in a prompt by chance.
LONGEST_SEARCHED = 200_000
MARK = "[… playbook entries omitted …]\n"
_PREAMBLE = re.compile(f"{re.escape(PREAMBLE)}|{re.escape(PREAMBLE_WITHOUT_KEYS)}")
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
        .alias(key_place=StrIndex(Value(prompt), Concat(Value("["), "live_entry__key", Value("]"))))
        .filter(Q(length__gte=SHORTEST_RECOGNISED) | Q(key_place__gt=0), place__gt=0)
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


def wordings_shown(run: Run, messages: Sequence[Message]) -> list[Revision]:
    """Every wording, live or not, that stands in a context in these messages.

    A run's record has one wording of each entry at most, and none if the run names no context.
    """
    contexts = (_split(messages[index]["content"])[1] for index in _prompt_indexes(messages))
    text = "".join(f"{each}\n" for each in dict.fromkeys(contexts) if each)[:LONGEST_SEARCHED]
    if not text:
        return []
    ever = Revision.objects.filter(entry__playbook=run.playbook, entry__is_field_rule=False)
    found = ever.alias(place=StrIndex(Value(text), "content")).filter(place__gt=0)
    return [
        revision
        for revision in found.select_related("entry").defer("embedding", "summary_embedding")
        if any(form in text for form in _forms_of(revision))
    ]


def without_entries(messages: Sequence[Message], given: Sequence[Revision]) -> list[Message]:
    """Left in the prompt, the playbook would be paid for twice and mistaken for something to learn."""
    texts = [revision.content for revision in given if len(revision.content) >= SHORTEST_RECOGNISED]
    texts.sort(key=len, reverse=True)  # One entry may contain another.
    forms = sorted((form for revision in given for form in _forms_of(revision)), key=len, reverse=True)
    short = [revision for revision in given if len(revision.content) < SHORTEST_RECOGNISED]
    result = list(messages)
    for index in _prompt_indexes(messages):
        before, context = _split(messages[index]["content"] + "\n")
        for form in forms if context else ():
            context = context.replace(form, "\n\0\n")
        content = (before + context).removesuffix("\n")
        for text in [PREAMBLE, PREAMBLE_WITHOUT_KEYS, *texts]:
            content = content.replace(text, "\0")
        for revision in short:  # In an exported file, counters may stand between the key and the text.
            key, text = re.escape(f"[{revision.entry.key}]"), re.escape(revision.content)
            content = re.sub(rf"(?m)^(?:- )?{key}[^\n\0]{{0,60}}{text}$", "\0", content)
        result[index] = {**messages[index], "content": _BLANKED.sub(MARK, content)}
    return result


def _forms_of(revision: Revision) -> list[str]:
    """The whole lines that it takes in a context, with its key and without."""
    return [f"\n{render_entry(key, revision)}" for key in (revision.entry.key, None)]


def _split(content: str) -> tuple[str, str]:
    """What comes before a context's preamble, and the rest."""
    start = found.start() if (found := _PREAMBLE.search(content)) else len(content)
    return content[:start], content[start:]


def _prompt_indexes(messages: Sequence[Message]) -> list[int]:
    """Where a playbook goes: the system prompt, the first request, or any turn or result with a preamble."""
    first_request = [index for index, message in enumerate(messages) if message["role"] == "user"][:1]
    return [
        index
        for index, message in enumerate(messages)
        if message["role"] == "system"
        or index in first_request
        or (message["role"] != "assistant" and _PREAMBLE.search(message["content"]))
    ]
