"""A model that turns every request away is paused for all workers, and tried again one call at a time."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agents.llm.choice import spec_for
from agents.llm.errors import CapReached, ModelError, Paused, TemporaryFailure
from agents.models import ModelPause
from playbooks.catalog import MODEL_ROLES
from playbooks.models import Playbook
from playbooks.privacy import scrub

log = logging.getLogger(__name__)

FIRST_WAIT, LONGEST_WAIT = 10, 300  # Seconds. The wait doubles with each refusal.
LONGEST_RETRY_AFTER = 3600
HEAD_START = timedelta(seconds=10)  # Other calls wait this long for the one that tries a paused model.
# A pause that nothing has tried for this long holds up no work, and its cause may be gone.
SHOWN_FOR = timedelta(minutes=1)


def specs_of(playbook: Playbook | None, roles: Iterable[str] = MODEL_ROLES) -> set[str]:
    return {":".join(map(str.strip, spec_for(playbook, role).split(":", 1))) for role in roles}


def notice(playbook: Playbook | None, roles: Iterable[str]) -> str:
    """Why a call for one of these roles would not be made now; empty if it would."""
    in_force = ModelPause.objects.filter(model__in=specs_of(playbook, roles), until__gt=timezone.now())
    return str(in_force.first() or "")


def shown(playbooks: Iterable[Playbook] | None = None) -> list[ModelPause]:
    """The pauses to tell people of: those of the models that these playbooks use, or all."""
    pauses = list(ModelPause.objects.filter(until__gt=timezone.now() - SHOWN_FOR).order_by("since"))
    if not pauses or playbooks is None:
        return pauses
    used = {spec for playbook in playbooks for spec in specs_of(playbook)}
    return [pause for pause in pauses if pause.model in used]


@contextmanager
def guard(model: str, greet: Callable[[], object]) -> Iterator[None]:
    """Surrounds one call. Raises `Paused` in its place, or if its failure pauses the model.

    `greet` sends the model a tiny request.
    """
    is_trial = _admit(model)
    try:
        yield
    except (Paused, CapReached):  # Nothing was sent.
        raise
    except ModelError as error:
        if cause := _met_by_all(error, greet):
            raise _paused(begin(model, cause, is_trial=is_trial)) from error
        if is_trial:
            end(model)
        raise
    if is_trial:  # The success of a call that was sent before the pause says nothing about now.
        end(model)


def _met_by_all(error: ModelError, greet: Callable[[], object]) -> ModelError | None:
    """The failure that any request would meet now, or None if the model answers others.

    One trace may upset a firewall or crash a server. It has to fail alone, or the pause would never end.
    """
    if error.block is None or not error.block.may_be_the_request:
        return error if error.block else None
    try:
        greet()
    except CapReached:
        raise
    except ModelError as second:  # Unlike the first, it cannot quote a run on every playbook's pages.
        return second if second.block else None
    return None


def _admit(model: str) -> bool:
    """Whether this call is the one that tries a paused model again."""
    now = timezone.now()
    if (pause := ModelPause.objects.filter(model=model).first()) is None:
        return False
    if ModelPause.objects.filter(pk=pause.pk, until__lte=now).update(until=now + HEAD_START):
        return True
    raise _paused(pause)


def _paused(pause: ModelPause) -> Paused:
    return Paused(str(pause), (pause.until - timezone.now()).total_seconds())


@transaction.atomic
def begin(model: str, error: ModelError, *, is_trial: bool = True) -> ModelPause:
    """Start a pause, or prolong it. Calls that were in flight together count as one refusal."""
    now = timezone.now()
    pause, is_new = ModelPause.objects.select_for_update().get_or_create(model=model, defaults={"until": now})
    if is_new or is_trial:
        pause.refusals, pause.until = pause.refusals + 1, now
    wait: float = min(FIRST_WAIT * 2 ** (pause.refusals - 1), LONGEST_WAIT)
    if isinstance(error, TemporaryFailure) and error.retry_after is not None:
        wait = min(max(error.retry_after, 1), LONGEST_RETRY_AFTER)
    pause.until = max(pause.until, now + timedelta(seconds=wait))
    pause.cause, pause.cure = scrub(Playbook(), str(error)), error.block.cure if error.block else ""
    pause.save()
    if is_new:
        log.warning("%s", pause)
    return pause


def end(model: str) -> None:
    if ModelPause.objects.filter(model=model).delete()[0]:
        log.info("%s answers again.", model)


def hasten() -> None:
    """Have paused models tried at once, since a restart may have brought a new key or address."""
    now = timezone.now()
    ModelPause.objects.filter(until__gt=now).exclude(cure="").update(until=now)
