"""A model's dialect, size, parallelism and effort: what they may be, and what its address and name suggest.

Settings imports this, so it needs nothing of Django.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

CLAUDE_PROVIDERS = ("anthropic", "bedrock", "vertex")
MOST_PARALLEL_CALLS = 100

OPENAI_HOSTS = (
    "api.openai.com",
    "openai.azure.com",
    "openai.azure.us",
    "cognitiveservices.azure.com",
    "services.ai.azure.com",
)
SERVICE_HOSTS = (
    "openrouter.ai",
    "googleapis.com",
    "groq.com",
    "together.xyz",
    "together.ai",
    "fireworks.ai",
    "mistral.ai",
    "deepseek.com",
    "deepinfra.com",
    "cerebras.ai",
    "x.ai",
)
# Models that cannot be self-hosted, so that any other address is a gateway to their maker.
_OPENAI_NAME = re.compile(r"gpt-[5-9]|gpt-4[o.]|o[1-9](-|$)")
_SERVICE_NAME = re.compile(r"(claude|gemini|grok)-")
_THINKING_NAME = re.compile(r"qwen3(?!.*(instruct|coder))|qwq|\br1\b|gpt-oss|magistral|think|reason")
_BILLIONS = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)b(?![a-z])")
LARGE_FROM_BILLIONS = 27


@dataclass(frozen=True)
class Properties:
    dialect: str = "claude"
    size: str = "large"
    parallel_calls: int = 0  # Across all workers. 0 means that there is no limit.
    effort: str = "default"  # The model's own.


def choices(provider: str) -> dict[str, tuple[str, ...]]:
    sizes, efforts = ("small", "large"), ("low", "medium", "high", "xhigh")
    if provider in CLAUDE_PROVIDERS:
        return {"dialect": ("claude",), "size": sizes, "effort": ("default", *efforts, "max")}
    from_none = ("default", "none", "minimal", *efforts)
    return {"dialect": ("openai", "hosted", "local"), "size": sizes, "effort": from_none}


def check(spec: str, values: Mapping[str, Any]) -> None:
    """Raises ValueError, naming the first value that this model cannot have."""
    provider, _, name = spec.partition(":")
    if provider not in (*CLAUDE_PROVIDERS, "openai") or not name:
        raise ValueError(f"Write the model with its provider, as in openai:NAME, not {spec!r}.")
    allowed = choices(provider)
    for key, value in values.items():
        if key == "parallel_calls":
            if type(value) is not int or not 0 <= value <= MOST_PARALLEL_CALLS:
                raise ValueError(f"parallel_calls is from 1 to {MOST_PARALLEL_CALLS}, or 0 for no limit.")
        elif key not in allowed:
            raise ValueError(f"A model has a dialect, size, parallel_calls and effort, but no {key!r}.")
        elif value not in allowed[key]:
            raise ValueError(f"The {key} of {spec} is one of {', '.join(allowed[key])}, not {value!r}.")


def guess(name: str, url: str) -> Properties:
    """For a model on an OpenAI-compatible server. An empty address is OpenAI's own."""
    name, (host, port) = name.lower().rpartition("/")[2], _host_and_port(url or "//api.openai.com")
    sizes = [int(experts or 1) * float(each) for experts, each in _BILLIONS.findall(name)]
    is_small = bool(sizes) and max(sizes) < LARGE_FROM_BILLIONS
    size = "small" if is_small else "large"
    if _is_under(host, OPENAI_HOSTS):
        return Properties("openai", size)
    if _is_under(host, SERVICE_HOSTS) or (_SERVICE_NAME.match(name) and not sizes):
        return Properties("hosted", size)
    if _OPENAI_NAME.match(name) and not sizes:
        return Properties("openai", size)
    # Ollama cuts a prompt that exceeds its window, which may be 4,096 tokens, and reports no error.
    is_ollama = port == "11434" or ":" in name
    if is_small or is_ollama or not sizes:
        return Properties("local", "small", 1)
    return Properties("local", "large", 4)


def may_think(name: str, properties: Properties) -> bool:
    if properties.effort != "default":
        return properties.effort != "none"
    return properties.dialect != "local" or bool(_THINKING_NAME.search(name.lower()))


def _host_and_port(url: str) -> tuple[str, str]:
    try:
        address = urlsplit(url)
        return address.hostname or "", str(address.port)
    except ValueError:  # The call will fail, and say why.
        return "", ""


def _is_under(host: str, domains: tuple[str, ...]) -> bool:
    return any(f".{host}".endswith(f".{domain}") for domain in domains)
