"""The `anthropic` SDK's clients: for Anthropic itself, Amazon Bedrock and Google's Vertex AI."""

from functools import lru_cache
from typing import Any

import anthropic
from django.conf import settings

from agents.llm.choice import Model
from agents.llm.errors import Block, PermanentFailure


def direct() -> anthropic.Anthropic:
    url = settings.ANTHROPIC_BASE_URL or "https://api.anthropic.com"
    headers = {"anthropic-workspace-id": settings.ANTHROPIC_WORKSPACE_ID}
    return _client(anthropic.Anthropic, api_key=settings.ANTHROPIC_API_KEY, base_url=url).with_options(
        default_headers=headers if settings.ANTHROPIC_WORKSPACE_ID else None
    )


def for_model(model: Model) -> anthropic.Anthropic | anthropic.AnthropicBedrock | anthropic.AnthropicVertex:
    """A cloud's client finds its credentials as that cloud's own tools do."""
    if model.provider == "bedrock":
        url = settings.ANTHROPIC_BEDROCK_BASE_URL or None
        return _client(anthropic.AnthropicBedrock, aws_region=settings.AWS_REGION, base_url=url)
    if model.provider == "vertex":
        return _client(
            anthropic.AnthropicVertex,
            region=settings.CLOUD_ML_REGION,
            project_id=settings.ANTHROPIC_VERTEX_PROJECT_ID,
            access_token=settings.FILMROOM_VERTEX_TOKEN or None,
            base_url=settings.ANTHROPIC_VERTEX_BASE_URL or None,
        )
    return direct()


def credentials_failure(model: Model, error: Exception) -> PermanentFailure | None:
    """What to raise if `error` means that a cloud's credentials are missing, expired or unreadable."""
    is_from_library = type(error).__module__.startswith(("botocore.", "google.auth."))
    if not (is_from_library or (isinstance(error, RuntimeError) and "Could not resolve" in str(error))):
        return None
    failure = PermanentFailure(f"{model} has no usable credentials ({str(error).rstrip('.')}).")
    failure.block = Block("Give the workers credentials for that cloud.")
    return failure


def _client(kind: type, **options: str | None) -> Any:
    return _made(kind, settings.FILMROOM_MODEL_TIMEOUT, **options)


@lru_cache(maxsize=8)
def _made(kind: type, seconds: float, **options: str | None) -> Any:
    # The SDK's own retries would go unrecorded, and it sleeps for as long as retry-after says.
    return kind(**options, timeout=anthropic.Timeout(seconds, connect=min(seconds, 10)), max_retries=0)
