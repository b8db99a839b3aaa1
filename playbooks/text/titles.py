"""Finding what the user wanted among a conversation's first messages, with no model.

Length alone cannot tell "Good morning" from "Refund please". What the agent does can: it takes up the
words of a request, in its tool calls and questions, while it only returns a greeting. That works in any
language, but only for short messages. A longer one is passed over if all its words are small talk.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from playbooks.text import excerpt, terms

TITLE_CHARS = 200
OPENING = 5  # The user's messages that are looked at.
READ_CHARS = 2000  # Of each message.
GREETING_LETTERS = 13  # A longer message is a request, unless it is all small talk.
ENOUGH_LETTERS = 25  # A shorter title may be as vague as "Hi, I need help", so the next message joins it.

_SMALL_TALK = re.compile(
    # English
    r"hi|hello|hey|hiya|greetings|dear|there|good|morning|afternoon|evening|day|today|team|support|everyone"
    r"|all|sir|madam|how|is|are|am|s|m|re|it|i|you|your|me|doing|going|hope|well|fine|great|nice|to|meet|and"
    r"|thanks|thank|anyone|anybody|someone|here|can|could|please|help|need|some|have|a|quick|question|with"
    r"|something"
    # German, French, Spanish, Portuguese and Italian
    r"|hallo|guten|schönen|morgen|tag|abend|zusammen|wie|geht|es|ihnen|dir|ich|habe|eine|frage"
    r"|bonjour|bonsoir|salut|madame|monsieur|comment|allez|vous|ça|va|j|ai|une"
    r"|hola|buenos|buenas|días|tardes|noches|qué|tal|cómo|está|estás|usted|tengo|una|pregunta"
    r"|olá|oi|bom|boa|dia|tarde|noite|tudo|bem|ciao|salve|buongiorno|buonasera|come|sta|stai"
    # Russian
    r"|здравствуйте|привет|добрый|доброе|день|вечер|утро|как|дела"
)
_OPENING_TAG = re.compile(r"<([A-Za-z][\w-]{0,40})>(\s*\n)?")
_HAN = re.compile("[\u3400-\u9fff]")
_SHORT_FIRST_CLAUSE = re.compile(r"^[^.!?,。！？，、؟،\n]{1,20}[.!?,。！？，、؟،\n]+(?=\W*\w)")

Messages = Sequence[Mapping[str, Any]]


def find_request(messages: Messages) -> str:
    """The user's first message that is more than a greeting."""
    return next(iter(_requests(messages)), "")


def write_title(task: str, messages: Messages) -> str:
    """The task that the caller stated, unless that only repeats what the user said first."""
    requests = _requests(messages)
    first = [messages[index]["content"].strip() for index in _opening(messages)[:1]]
    if not requests or task.strip() not in ("", *first, requests[0]):
        return excerpt(without_wrappers(task), TITLE_CHARS)
    title = requests[0]
    for later in requests[1:]:
        if _letters(title) < ENOUGH_LETTERS and _letters(later) > _letters(title):
            title += f" · {later}"
    return excerpt(without_wrappers(title), TITLE_CHARS)


def without_wrappers(text: str) -> str:
    """Less the tags in which a prompt wraps its parts, such as <user_query>.

    A tag that could be what the text is about stays: one that is never closed, or a plain name within a line.
    """
    bare = text
    for name, line_end in _OPENING_TAG.findall(text[:READ_CHARS]):
        if (line_end or not name.isalnum()) and f"</{name}>" in bare:
            bare = bare.replace(f"<{name}>", " ").replace(f"</{name}>", " ")
    return bare if bare.strip() else text


def _opening(messages: Messages) -> list[int]:
    return [i for i, m in enumerate(messages) if m["role"] == "user" and m["content"].strip()][:OPENING]


def _requests(messages: Messages) -> list[str]:
    """What the user asked before the agent acted on any of it. If all is short, the longest message."""
    opening = _opening(messages)
    opening = [index for index in opening if not _is_small_talk(messages[index]["content"])] or opening[:1]
    asked = [index for index in opening if _is_request(messages, index)]
    if not asked:
        asked = sorted(opening, key=lambda index: -_letters(messages[index]["content"]))[:1]
    return [
        messages[index]["content"].strip()
        for index in asked
        if not any(message.get("tool_calls") for message in messages[asked[0] : index])
    ]


def _is_small_talk(text: str) -> bool:
    return all(map(_SMALL_TALK.fullmatch, re.findall(r"\w+", text[:READ_CHARS].lower())))


def _is_request(messages: Messages, index: int) -> bool:
    text = messages[index]["content"]
    if _letters(text) > GREETING_LETTERS or any(character.isdigit() for character in text[:READ_CHARS]):
        return True
    words = {word for word in terms(text[:READ_CHARS]) if _letters(word) > 3}
    return not words.isdisjoint(terms(_answer(messages[index + 1 :])))


def _answer(following: Messages) -> str:
    """The agent's words and calls until the user speaks again, less the clause that returns a greeting."""
    parts = []
    for message in following:
        if message["role"] == "user":
            break
        if message["role"] == "assistant":
            parts.append(_SHORT_FIRST_CLAUSE.sub("", message["content"][:READ_CHARS]))
            for call in message.get("tool_calls", ()):
                parts += [call["function"]["name"], call["function"]["arguments"][:READ_CHARS]]
    return "\n".join(parts)


def _letters(text: str) -> int:
    """A Han character says about as much as three letters."""
    text = text[:READ_CHARS]
    return sum(character.isalnum() for character in text) + 2 * len(_HAN.findall(text))
