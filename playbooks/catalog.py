"""Creating playbooks and changing their settings."""

import math
import uuid
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, OperationalError, transaction
from django.db.models import F

from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NotFound
from playbooks.limits import MAX_SECTION_CHARS, clean
from playbooks.models import Job, Playbook, Revision
from playbooks.review import releases
from playbooks.rollout import promotions
from playbooks.runs import scores

DELETION_TRIES = 5
MODEL_ROLES = ("screen", "reflector", "curator", "generator", "judge")
PROVIDERS = ("anthropic", "bedrock", "vertex", "openai")
# For an agent in production. The defaults suit a first try: every run is learned from.
SUGGESTED = {"screen": True, "reflect_on": "flagged", "reflections_per_day": 200, "min_support": 2}
SETTINGS = (
    "name",
    "description",
    "guidance",
    "token_budget",
    "max_entries",
    "selection",
    "withhold_rate",
    "reflect",
    "quiet_seconds",
    "screen",
    "screen_with_jev",
    "success_means",
    "reflect_on",
    "reflections_per_day",
    "min_support",
    "staged",
    "citations",
    "replay_first",
    "replay_cap",
    "models",
    "forbid_self_approval",
    "redact_personal",
    "daily_cap",
    "retention_days",
    "success_score",
)


def get_playbook(slug: str) -> Playbook:
    playbook = Playbook.objects.filter(slug=clean(slug), parent=None).first()
    if playbook is None:
        raise NotFound(f"There is no playbook named {slug!r}.")
    return playbook


def create_playbook(slug: str, actor: Actor, **settings: Any) -> Playbook:
    actor.require("manage")
    playbook = Playbook(slug=clean(slug))
    _assign(playbook, {**settings, "name": settings.get("name") or slug})
    try:
        with transaction.atomic():
            playbook.save()
            audit.record(playbook, actor, "create", f"Created the playbook {slug}")
            if playbook.staged:
                promotions.apply_setting(playbook, actor)
    except IntegrityError:
        raise Conflict(f"A playbook named {slug!r} exists already.") from None
    return playbook


def ensure_playbook(slug: str, actor: Actor) -> Playbook:
    try:
        return create_playbook(slug, actor)
    except Conflict:
        return get_playbook(slug)


@transaction.atomic
def configure(playbook: Playbook, actor: Actor, **settings: Any) -> Playbook:
    actor.require("manage")
    playbook.lock()
    changed = {name: value for name, value in settings.items() if getattr(playbook, name) != value}
    if changed:
        _assign(playbook, changed)
        playbook.save(update_fields=list(changed))
        if "quiet_seconds" in changed:
            due = F("created_at") + timedelta(seconds=playbook.quiet_seconds)
            jobs.delayed(playbook).update(run_after=due)
        told = (
            name if name in ("description", "guidance", "success_means") else f"{name} to {changed[name]}"
            for name in changed
        )
        audit.record(playbook, actor, "configure", clean("Set " + ", ".join(told)))
    if "staged" in changed:
        promotions.apply_setting(playbook, actor)
    if "citations" in changed:
        jobs.refine_soon(playbook)  # Without citations, a delta that mentions a key gets a warning.
    if "success_score" in changed:
        scores.apply_setting(playbook)
    return playbook


@transaction.atomic
def set_sections(playbook: Playbook, names: list[str], actor: Actor) -> None:
    """Add, drop or reorder sections. Agents see the order, so a new order is a release."""
    actor.require("manage")
    playbook.lock()
    tidied = [" ".join(clean(name).split()) for name in names]
    names = list(dict.fromkeys(name for name in tidied if name))
    if any(len(name) > MAX_SECTION_CHARS for name in names):
        raise Invalid(f"A section's name has at most {MAX_SECTION_CHARS} characters.")
    live = Revision.objects.filter(live_entry__playbook=playbook, rule__isnull=True)
    used = set(live.values_list("section", flat=True).distinct())
    if missing := sorted(used - set(names)):
        raise Invalid(f"The section {missing[0]!r} still has entries. Move them first.")
    if names == playbook.sections:
        return
    reordered = [n for n in names if n in used] != [n for n in playbook.sections if n in used]
    playbook.sections = names
    playbook.save(update_fields=["sections"])
    release = releases.publish(playbook, [], actor, "Reordered the sections") if reordered else None
    audit.record(playbook, actor, "configure", "Changed the sections", release)


def delete_playbook(playbook: Playbook, actor: Actor) -> None:
    """It is hidden first, so that agents are told at once that it is gone and do not wait while it goes."""
    actor.require("manage")
    with transaction.atomic():
        playbook.lock()
        if playbook.parent_id == playbook.pk:
            raise NotFound("This playbook was deleted already.")
        audit.record(None, actor, "delete", f"Deleted the playbook {playbook.slug}")
        Playbook.objects.filter(pk=playbook.pk).update(parent=playbook, slug=f"deleted-{uuid.uuid4().hex}")
    _remove(playbook)


def finish_deletions() -> None:
    """For a server that stopped after hiding a playbook."""
    for playbook in Playbook.objects.filter(parent=F("pk")):
        _remove(playbook)


def _remove(hidden: Playbook) -> None:
    """A request or a job that had begun may still add a row, or be in the way. Then this starts again."""
    Job.objects.filter(playbook__parent=hidden, status=Job.Status.QUEUED).delete()
    for tries_left in reversed(range(DELETION_TRIES)):
        try:
            with suppress(NotFound), transaction.atomic():  # Another process may have finished it.
                hidden.lock()
                Playbook.objects.filter(pk=hidden.pk).delete()
            return
        except (IntegrityError, OperationalError):
            if not tries_left:
                raise


def _assign(playbook: Playbook, settings: dict[str, Any]) -> None:
    for name, value in clean(settings).items():
        if name not in SETTINGS:
            raise Invalid(f"A playbook has no setting {name!r}.")
        if value is None and not Playbook._meta.get_field(name).null:
            raise Invalid(f"{name}: This cannot be null.")
        setattr(playbook, name, value)
    for role, spec in playbook.models.items():
        if role not in MODEL_ROLES:
            raise Invalid(f"models: {role!r} is not one of the roles {', '.join(MODEL_ROLES)}.")
        provider, _, model = str(spec).partition(":")
        if provider not in PROVIDERS or not model:
            raise Invalid(f"models: Write the {role}'s model as anthropic:NAME or openai:NAME, not {spec!r}.")
    try:
        playbook.clean_fields()
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        raise Invalid(f"{name}: {messages[0]}") from None
    # NaN passes every range check, and is not JSON.
    for name in ("withhold_rate", "daily_cap", "success_score"):
        if not math.isfinite(getattr(playbook, name) or 0):
            raise Invalid(f"{name}: This must be a finite number.")
