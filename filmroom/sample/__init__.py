"""A month in the life of a made-up support agent. It is all model-written, and its pages say so."""

from django.db import transaction

from filmroom.sample import script
from playbooks import catalog
from playbooks.actors import OPERATOR, Actor
from playbooks.models import Playbook

CONVERSATIONS = 1020


@transaction.atomic
def load_sample(actor: Actor = OPERATOR, conversations: int | None = None) -> Playbook:
    """Load it, unless it is there already. With far fewer conversations, the statistics find nothing."""
    from filmroom.sample import clock, month  # They bring in much of upkeep, which web processes do without.

    if loaded := Playbook.objects.filter(is_sample=True, parent=None).first():
        return loaded
    actor.require("manage")
    taken = set(Playbook.objects.values_list("slug", flat=True))
    slug = next(
        slug for n in range(1, len(taken) + 2) if (slug := f"sample-{n}".removesuffix("-1")) not in taken
    )
    calendar = clock.Clock()
    settings = catalog.SUGGESTED | script.read("playbook")["settings"]
    playbook = catalog.create_playbook(slug, script.AUTHOR, **settings)
    Playbook.objects.filter(pk=playbook.pk).update(is_sample=True)
    month.live(playbook, calendar, conversations or CONVERSATIONS)
    playbook.refresh_from_db()
    return playbook
