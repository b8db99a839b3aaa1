"""One wording for several texts, by rule or by a model."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

from agents import llm, prompts
from agents.refine import guard
from agents.refine.claims import read, sentences
from playbooks.errors import Invalid, Refused
from playbooks.models import Playbook
from playbooks.privacy import scrub
from playbooks.text import count_tokens, search_form

# A sentence with fewer unseen words than this, or a smaller share of them, only rewords what is there.
NEW_WORDS = 2
NEW_SHARE = 0.34
_SITUATION = re.compile(r"[^:.\n]{3,120}(?=: )|(?:When|Whenever|If|For) [^,:.\n]{3,120}(?=, )")
_CODE = re.compile(r"```|^(?: {4}|\t)\S", re.MULTILINE)


class MergedText(BaseModel):
    content: str


def fullness(text: str) -> tuple[int, int, int]:
    """Orders texts by their names and numbers, then by their words."""
    claim = read(text)
    return len(claim.names) + len(claim.numbers), len(claim.words), len(text)


def details_missing(text: str, kept: str) -> list[str]:
    """The names and numbers of a text that another lacks. No merge may lose them."""
    claim, folded = read(text), search_form(kept)
    names = [
        name for key, name in claim.names.items() if not re.search(rf"(?<!\w){re.escape(key)}(?!\w)", folded)
    ]
    return names + [number for value, number in claim.numbers.items() if value not in read(kept).numbers]


def combine(texts: Sequence[str]) -> str:
    """The fullest text, then each sentence of the others that adds a name, a number or a point of its own."""
    texts = [text for text in texts if text.strip()]
    if not texts:
        return ""
    combined = start = max(texts, key=fullness)
    for text in dict.fromkeys(texts):
        if text == start:
            continue
        # Code cut into sentences would be ruined, so it is kept whole or not at all.
        for part in [text] if _CODE.search(text) else sentences(text):
            if _adds(part, combined):
                combined += f"\n{part}"
        # The same advice for another situation must not narrow to the first one's.
        situation = _SITUATION.match(re.sub(r" \([^()]*\)", "", text))
        if situation and read(situation[0]).words - read(combined).words:
            combined += f"\nAlso applies: {situation[0]}."
    return combined


def left_out(text: str, kept: str) -> list[str]:
    """The meaningful words of a text that another lacks, as they were written."""
    missing = read(text).words - read(kept).words
    return list(dict.fromkeys(word for word in re.findall(r"\w+", text) if read(word).words & missing))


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
        lost = [
            lost for text in scrub(playbook, list(texts)) for lost in details_missing(text, wording.content)
        ]
        if lost:
            raise ValueError(f"it leaves out {', '.join(dict.fromkeys(lost))}.")

    compact = llm.model_for(playbook, "curator").compact
    system, user = prompts.render("merge", compact, texts=list(dict.fromkeys(texts)))
    room = min(sum(map(count_tokens, texts)), 4000) + (100 if compact else 1000)
    wording = llm.ask(
        "curator", system, user, MergedText, playbook=playbook, check=keeps_the_details, max_tokens=room
    )
    return str(scrub(playbook, wording.content)).strip()


def _adds(part: str, kept: str) -> bool:
    if part in kept:
        return False
    words = read(part).words
    unseen = words - read(kept).words
    if details_missing(part, kept) or (len(unseen) >= NEW_WORDS and len(unseen) >= NEW_SHARE * len(words)):
        return True
    # A sentence that is not a rewording of any one sentence there, or that disagrees with it, is new too.
    nearest = max(sentences(kept), key=lambda sentence: guard.overlap(part, sentence))
    return bool(guard.clash(part, nearest)) or (bool(unseen) and guard.overlap(part, nearest) < 0.3)
