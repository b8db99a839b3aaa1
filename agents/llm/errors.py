"""How a call fails, sorted by what the caller should do next. People read the messages as they are."""

import re
from collections.abc import Mapping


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


class ContextOverflow(PermanentFailure):
    """The prompt does not fit the model's window. A caller that can shorten it should ask again."""


class CapReached(PermanentFailure):
    """The next call could take a scope past its hard cap, so it was not made."""


# No server gives overflow a status of its own. These are the words of Anthropic, OpenAI, vLLM and llama.cpp.
OVERFLOW = re.compile(r"prompt is too long|context[ _](length|size|window|limit)", re.IGNORECASE)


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


def _explanation(body: object) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return " ".join(str(body or "no explanation").split())[:300].rstrip(".")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    return float(value) if re.fullmatch(r"\d+(\.\d+)?", value) else None
