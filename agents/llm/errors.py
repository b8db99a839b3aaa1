"""How a call fails, sorted by what the caller should do next. People read the messages as they are."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from django.utils import timezone


@dataclass(frozen=True)
class Block:
    """Marks a failure that other requests would meet too, and that therefore pauses the model."""

    cure: str = ""  # What a person can do. Empty if waiting is enough.
    may_be_the_request: bool = False  # Then the model is paused only if it fails a tiny request too.


# A rejection with no known cause. It may be about one request's words or schema, or about every request.
REJECTED = Block("Check the model's name, dialect and effort.", may_be_the_request=True)


class ModelError(Exception):
    block: Block | None = None


class TemporaryFailure(ModelError):
    """A rate limit, an outage or silence: the same request may work later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Paused(ModelError):
    """The model is missing or paused, or today's cap is spent. Work waits, and loses none of its tries."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds  # Until it is worth asking again, if that is known.


class PermanentFailure(ModelError):
    """Asking again later will not help."""


class BadReply(PermanentFailure):
    """The reply was cut off, refused or invalid. Unlike a bad key, this concerns one request only."""


class RequestRefused(BadReply):
    """The model, or its provider's filter, declined this request."""


class ContextOverflow(PermanentFailure):
    """The prompt does not fit the model's window. A caller that can shorten it should ask again."""


class CapReached(PermanentFailure):
    """The next call could take a scope past its hard cap, so it was not made."""


# No server gives overflow a status of its own, so it is known by its words.
OVERFLOW = re.compile(
    r"(prompt|input) is too long"  # Anthropic, Bedrock.
    r"|context[ _](length|size|window|limit)"  # OpenAI, OpenRouter, llama.cpp.
    r"|maximum (model|prompt) length"  # vLLM, xAI.
    r"|exceeds the maximum number of tokens"  # Gemini.
    r"|`inputs` tokens \+ `max_new_tokens`|reduce the length of the messages",  # Together, Groq.
    re.IGNORECASE,
)
# An empty account or a spend limit comes as a 400, 402, 403 or 429, depending on the provider.
NO_CREDIT = re.compile(
    r"credit balance|insufficient[ _](quota|credits|balance)|billing[ _](error|hard)|API usage limits"
    r"|spend(ing)?[ _](limit|cap)|budget has been exceeded|key limit exceeded",
    re.IGNORECASE,
)
BAD_KEY = re.compile(r"API[ _]key[ _](not valid|invalid|expired)", re.IGNORECASE)  # Gemini's is a 400.
# Bedrock and OpenRouter answer a model's wrong name with a 400.
NO_MODEL = re.compile(r"model identifier is invalid|with on-demand throughput|not a valid model ID")


def failure_from_status(model: str, status: int, body: object, headers: Mapping[str, str]) -> ModelError:
    """`body` is the answer's JSON, or its text if it is none."""
    said, wait = f"{status}: {_explanation(body)}", _retry_after(headers)
    failure: ModelError
    opening = str(body)[:500]  # Further on, a server may quote the request.
    is_page = "html" in headers.get("content-type", "") or opening.lstrip().startswith("<")
    if (is_page and status != 413) or status == 407:
        failure = TemporaryFailure(f"A proxy's page came in place of {model}'s answer ({said}).", wait)
        failure.block = Block("Check the proxy and the base URL.", may_be_the_request=True)
    elif status == 402 or (status < 500 and NO_CREDIT.search(opening)):
        failure = PermanentFailure(f"The account for {model} is out of credit or at its limit ({said}).")
        failure.block = Block("Add credit or raise the limit with the provider.")
    elif status == 401 or BAD_KEY.search(opening):
        failure = PermanentFailure(f"{model} did not accept the API key ({said}).")
        failure.block = Block("Correct the key, and restart the workers.")
    elif status == 403:
        failure = PermanentFailure(f"{model} denied access ({said}).")
        failure.block = Block("Check the key and what it may use.", may_be_the_request=True)
    elif status == 404 or NO_MODEL.search(opening):
        failure = PermanentFailure(f"{model} was not found ({said}).")
        failure.block = Block("Check its name and the base URL.", may_be_the_request=True)
    elif status in (408, 409, 429) or status >= 500:
        state = "rate limited" if status == 429 else "unavailable"
        failure = TemporaryFailure(f"{model} is {state} ({said}).", wait)
        failure.block = Block(may_be_the_request=wait is None)
    elif status == 413 or OVERFLOW.search(str(body)):
        failure = ContextOverflow(f"The prompt is too long for {model} ({said}).")
    else:
        failure = PermanentFailure(f"{model} rejected the request ({said}).")
        failure.block = REJECTED
    return failure


def no_answer(message: str) -> TemporaryFailure:
    failure = TemporaryFailure(message)
    failure.block = Block("Check that its server is up, and the base URL.", may_be_the_request=True)
    return failure


def failure_in_body(model: str, body: Any, headers: Mapping[str, str]) -> ModelError | None:
    """Gateways such as OpenRouter send status 200 at once, and report a later failure in the body."""
    if not isinstance(body, dict):
        return None
    choices = body.get("choices")
    first = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
    error = body.get("error") or first.get("error")
    if not error and first.get("finish_reason") != "error":
        return None
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if not re.fullmatch(r"[45]\d\d", code):
        code = "400" if OVERFLOW.search(str(error)) else "502"
    return failure_from_status(model, int(code), error, headers)


def _explanation(body: object) -> str:
    if isinstance(body, list) and body:  # Gemini puts its error in a list.
        body = body[0]
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    if isinstance(body, str) and body.lstrip().startswith("<"):
        title = re.search(r"<title>([^<]+)", body, re.IGNORECASE)
        body = title[1] if title else re.sub(r"<[^<>]*>", " ", body[:5000]).strip()
    return " ".join(str(body or "no explanation").split())[:300].rstrip(".")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        return max((parsedate_to_datetime(value) - timezone.now()).total_seconds(), 0)
    except (ValueError, TypeError):
        return None
