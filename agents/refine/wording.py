"""One wording for several texts, combined by code or drafted by a model."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

from agents import llm
from playbooks.errors import Invalid, Refused
from playbooks.models import Playbook
from playbooks.privacy import scrub
from playbooks.text import count_tokens, sentences

_NAME_OR_NUMBER = re.compile(r"\b[A-Za-z][A-Za-z\d]*_\w+|\d+(?:[.,]\d+)*", re.ASCII)


class MergedText(BaseModel):
    content: str


def combine(texts: Sequence[str]) -> str:
    """The longest text, then each sentence of the others that it lacks. No word is lost."""
    combined: list[str] = []
    for text in sorted(texts, key=len, reverse=True):
        if any(sentences.holds(kept, text) for kept in combined):
            continue
        # A text of several lines may be code or a list, so it stays whole.
        if not combined or "\n" in text:
            combined.append(text)
            continue
        known = {sentences.plain(sentence) for kept in combined for sentence in sentences.split(kept)}
        new = [sentence for sentence in sentences.split(text) if sentences.plain(sentence) not in known]
        combined.append(" ".join(new))
    return "\n".join(text for text in combined if text.strip())


def draft_merge(playbook: Playbook, texts: list[str]) -> str:
    """A model's wording for several texts. Raises `Refused`, with the cause, when there is none to be had."""
    texts = [text for text in texts if text.strip()]
    if len(texts) < 2:
        raise Invalid("Drafting a merge needs at least two texts.")
    try:
        return ask_for_merge(playbook, texts)
    except llm.ModelError as error:
        raise Refused(f"No merge was drafted. {error}") from error


def ask_for_merge(playbook: Playbook, texts: Sequence[str]) -> str:
    def keeps_the_details(wording: MergedText) -> None:
        if not wording.content.strip():
            raise ValueError("content is empty.")
        # The model is shown redacted texts, so it can only be held to those.
        wanted = _NAME_OR_NUMBER.findall("\n".join(scrub(playbook, list(texts))))
        kept = set(_NAME_OR_NUMBER.findall(wording.content))
        if lost := [each for each in dict.fromkeys(wanted) if each not in kept]:
            raise ValueError(f"it leaves out {', '.join(lost)}.")

    profile = llm.model_for(playbook, "curator").profile
    system, user = profile.render("merge", texts=list(dict.fromkeys(texts)))
    room = profile.room_for(min(sum(map(count_tokens, texts)), 4000) + min(profile.reply_tokens, 1000))
    wording = llm.ask(
        "curator", system, user, MergedText, playbook=playbook, check=keeps_the_details, max_tokens=room
    )
    return str(scrub(playbook, wording.content)).strip()
