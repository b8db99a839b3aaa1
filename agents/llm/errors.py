"""How a call fails, sorted by what the caller should do next. People read the messages as they are."""

import re
from collections.abc import Mapping
from typing import Any


class ModelError(Exception):
    pass


class TemporaryFailure(ModelError):
    """A rate limit, an outage or silence: the same request may work later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Paused(ModelError):
    """No model is configured, or today's cap is spent. Work waits, and loses none of its tries."""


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


def failure_from_status(model: str, status: int, body: object, headers: Mapping[str, str]) -> ModelError:
    said = f"{status}: {_explanation(body)}"
    if status == 429:
        return TemporaryFailure(f"{model} is rate limited ({said}).", _retry_after(headers))
    if status in (408, 409) or status >= 500:
        return TemporaryFailure(f"{model} is unavailable ({said}).", _retry_after(headers))
    if status == 413 or OVERFLOW.search(str(body)):
        return ContextOverflow(f"The prompt is too long for {model} ({said}).")
    if status in (401, 403):
        return PermanentFailure(f"{model} did not accept the API key ({said}).")
    if status == 404:
        return PermanentFailure(f"{model} was not found; check its name and the base URL ({said}).")
    return PermanentFailure(f"{model} rejected the request ({said}).")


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
    return " ".join(str(body or "no explanation").split())[:300].rstrip(".")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    return float(value) if re.fullmatch(r"\d+(\.\d+)?", value) else None
