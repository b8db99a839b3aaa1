"""Which model plays a role, and what is missing when none can."""

from dataclasses import dataclass, replace

from django.conf import settings

from agents.llm.errors import Paused
from agents.llm.profiles import LARGE, SMALL, Profile
from playbooks.catalog import PROVIDERS
from playbooks.errors import Invalid
from playbooks.models import Playbook

DEFAULT_MODEL = "anthropic:claude-sonnet-5-5"
SCREEN_MODEL = "anthropic:claude-haiku-5-5"


@dataclass(frozen=True)
class Model:
    provider: str
    name: str

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def profile(self) -> Profile:
        """A model counts as local if an OpenAI-compatible server other than OpenAI's own serves it."""
        url = settings.OPENAI_BASE_URL
        is_local = self.provider == "openai" and bool(url) and not url.startswith("https://api.openai.com/")
        sizes = {"full": LARGE, "compact": SMALL, "auto": SMALL if is_local else LARGE}
        profile = sizes[settings.FILMROOM_PROMPTS]
        if settings.FILMROOM_TRACE_BUDGET:
            profile = replace(profile, reflector_tokens=settings.FILMROOM_TRACE_BUDGET)
        if is_local:
            profile = replace(profile, dialect="local", parallel_calls=settings.FILMROOM_LOCAL_CALLS)
        return profile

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
    return model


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
