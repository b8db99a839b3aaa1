"""llama.cpp, Ollama, vLLM and anything else that speaks OpenAI's chat completions."""

import json
import re
from functools import lru_cache
from typing import Any

import openai
from django.conf import settings

from agents.llm.adapters.completions import read_completion
from agents.llm.adapters.exchange import exchange
from agents.llm.adapters.strict import for_strict_mode
from agents.llm.choice import Model
from agents.llm.errors import PermanentFailure
from agents.llm.shapes import Reply, Request, Turn

# Azure and OpenAI refuse a prompt with status 400 and one of these codes.
REFUSALS = ("content_filter", "content_policy_violation", "invalid_prompt")
# From version 3, Gemini rejects a turn whose first tool call lacks the signature of the thinking behind it.
# Google gives this value for calls made elsewhere: https://ai.google.dev/gemini-api/docs/thought-signatures
WANTS_SIGNATURES = re.compile(r"\bgemini-(?![12]\b)")
NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


@lru_cache(maxsize=4)
def _client(key: str, url: str, seconds: float) -> openai.OpenAI:
    timeout = openai.Timeout(seconds, connect=min(seconds, 10))
    return openai.OpenAI(api_key=key, base_url=url, timeout=timeout, max_retries=0)


def send(model: Model, request: Request) -> Reply:
    url = settings.OPENAI_BASE_URL or "https://api.openai.com/v1"
    # The SDK insists on a key; local servers seldom do.
    client = _client(settings.OPENAI_API_KEY or "none", url, settings.FILMROOM_MODEL_TIMEOUT)

    def create() -> Any:
        return client.chat.completions.with_raw_response.create(
            **_parameters(model, request), extra_headers={"X-Filmroom-Role": request.role}
        )

    try:
        return read_completion(exchange(openai, model, create))
    except PermanentFailure as failure:
        if (code := getattr(failure.__cause__, "code", None)) in REFUSALS:
            return Reply("", "refused", detail=str(code))
        raise


def _parameters(model: Model, request: Request) -> dict[str, Any]:
    system = [{"role": "system", "content": "\n\n".join(request.system)}] if request.system else []
    turns = [_message(model, turn) for turn in request.turns]
    parameters: dict[str, Any] = {"model": model.name, "messages": [*system, *turns]}
    dialect, effort = model.properties.dialect, model.properties.effort
    # OpenAI's current models reject `max_tokens`, and many other servers ignore its successor.
    parameters["max_completion_tokens" if dialect == "openai" else "max_tokens"] = request.max_tokens
    if dialect == "local":
        # The first try is greedy, so that results repeat. A retry is not, or it would repeat the mistake.
        parameters["temperature"] = 0.5 if request.attempt or request.is_varied else 0
    if effort != "default":
        parameters["reasoning_effort"] = effort
    if request.schema:
        schema = {"name": request.schema.get("title", "reply"), "schema": request.schema}
        if dialect != "local":  # A local server makes a grammar of the whole schema, bounds included.
            schema |= {"schema": for_strict_mode(request.schema), "strict": True}
        parameters["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.tools:
        parameters["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    return parameters


def _message(model: Model, turn: Turn) -> dict[str, Any]:
    if turn.role == "tool":
        return {"role": "tool", "tool_call_id": turn.call_id, "content": turn.text}
    calls: list[dict[str, Any]] = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
        for c in turn.tool_calls
    ]
    if calls and WANTS_SIGNATURES.search(model.name):
        calls[0]["extra_content"] = NO_SIGNATURE
    return turn.native or {"role": turn.role, "content": turn.text} | ({"tool_calls": calls} if calls else {})
