"""Which model plays a role, and what is missing when none can."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.metadata import distributions

from django.conf import settings

from agents.llm import tuning
from agents.llm.errors import Paused
from agents.llm.profiles import LARGE, SMALL, THINKING_TOKENS, Profile
from agents.model_properties import Properties, may_think
from playbooks.catalog import PROVIDERS
from playbooks.errors import Invalid
from playbooks.models import Playbook

DEFAULT_MODEL = "anthropic:claude-sonnet-5-5"
SCREEN_MODEL = "anthropic:claude-haiku-5-5"
# The library that each cloud's extra installs, and the variables that it needs.
CLOUDS = {
    "bedrock": ("boto3", ["AWS_REGION"]),
    "vertex": ("google-auth", ["CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"]),
}


@dataclass(frozen=True)
class Model:
    provider: str
    name: str

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"

    @cached_property
    def properties(self) -> Properties:
        return replace(tuning.defaults(self.provider, self.name), **tuning.saved(str(self)))

    @property
    def profile(self) -> Profile:
        chosen = self.properties
        profile = SMALL if chosen.size == "small" else LARGE
        return replace(
            profile,
            dialect=chosen.dialect,
            parallel_calls=chosen.parallel_calls or None,
            reflector_tokens=settings.FILMROOM_TRACE_BUDGET or profile.reflector_tokens,
            thinking_tokens=THINKING_TOKENS if may_think(self.name, chosen) else 0,
        )

    @property
    def queue(self) -> str:
        """Where calls wait when only so many may run at once. Local models share their server's."""
        return "local-model" if self.properties.dialect == "local" else f"model:{self}"

    @property
    def compact(self) -> bool:
        """What `prompts.render` takes, for programs that call it directly."""
        return self.profile.is_small


def parse_model(spec: str) -> Model:
    provider, _, name = spec.strip().partition(":")
    if provider not in PROVIDERS or not name.strip():
        raise Invalid(f"“{spec}” does not name a model. Write anthropic:NAME or openai:NAME.")
    return Model(provider, name.strip())


def usable_model(spec: str) -> Model:
    try:
        model = parse_model(spec)
    except Invalid as error:
        raise Paused(str(error)) from error
    if model.provider == "anthropic" and not settings.ANTHROPIC_API_KEY:
        raise Paused(f"Set ANTHROPIC_API_KEY to use {model}.")
    if model.provider == "openai" and not (settings.OPENAI_BASE_URL or settings.OPENAI_API_KEY):
        raise Paused(f"Set OPENAI_BASE_URL, or OPENAI_API_KEY, to use {model}.")
    if model.provider in CLOUDS:
        library, needed = CLOUDS[model.provider]
        if unset := [name for name in needed if not getattr(settings, name)]:
            raise Paused(f"Set {' and '.join(unset)} to use {model}.")
        if not _is_installed(library):
            raise Paused(f"Install Filmroom with the extra “{model.provider}” to use {model}.")
    return model


@cache
def _is_installed(library: str) -> bool:
    return any(distributions(name=library))


def spec_for(playbook: Playbook | None, role: str) -> str:
    """The playbook's choice for the role, else the site's. A site that uses Claude screens with Haiku."""
    owners = [playbook, playbook.parent] if playbook else []
    chosen = [owner.models[role] for owner in owners if owner and owner.models.get(role)]
    site = settings.FILMROOM_MODEL or DEFAULT_MODEL
    if chosen:
        return chosen[0]
    return SCREEN_MODEL if role == "screen" and site.startswith("anthropic:") else site


def profile_for(playbook: Playbook | None, role: str) -> Profile:
    """Of the model that would play the role, even while it has no key."""
    return parse_model(spec_for(playbook, role)).profile


def model_for(playbook: Playbook | None, role: str) -> Model:
    """Raises `Paused`, saying what to set."""
    spec = spec_for(playbook, role)
    if spec not in (DEFAULT_MODEL, SCREEN_MODEL) or settings.FILMROOM_MODEL or settings.ANTHROPIC_API_KEY:
        return usable_model(spec)
    if settings.OPENAI_BASE_URL:
        raise Paused("Set FILMROOM_MODEL=openai:NAME to name the model that OPENAI_BASE_URL serves.")
    raise Paused(
        "No model is configured. Set ANTHROPIC_API_KEY for Claude, "
        "or OPENAI_BASE_URL and FILMROOM_MODEL=openai:NAME for a local model."
    )


def learning_roles(playbook: Playbook | None) -> list[str]:
    return ["reflector", "curator", *(["screen"] if playbook and playbook.screen else [])]


def what_is_missing(playbook: Playbook | None = None, *roles: str) -> str:
    """What to set before these roles (by default, those that learn) can work; empty when nothing."""
    try:
        for role in roles or learning_roles(playbook):
            model_for(playbook, role)
    except Paused as reason:
        return str(reason)
    return ""
