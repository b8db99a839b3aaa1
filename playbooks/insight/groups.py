"""Task groups as pages name them: `tag:NAME`, `like:ID`, `other` (like no group, or erased) or `waiting`.

`rest` stands for the runs that are in none of the groups that a page has room for.
"""

from collections.abc import Iterable

from django.db.models import QuerySet

from playbooks.insight.models import Placement
from playbooks.models import Playbook, Run

REST = "rest"
CATCH_ALL = {"other": "Other tasks", "waiting": "Not grouped yet", REST: "Smaller groups"}


def labels(playbook: Playbook, keys: Iterable[str]) -> dict[str, str]:
    known = {f"like:{pk}": label for pk, label in playbook.task_groups.values_list("pk", "label")} | CATCH_ALL
    return {key: key[4:] if key.startswith("tag:") else known.get(key, "A former group") for key in keys}


def narrow(runs: QuerySet[Run], key: str) -> QuerySet[Run]:
    """The runs of one group. A key that names none matches nothing."""
    kind, _, name = key.partition(":")
    if kind == "tag":
        return runs.filter(tags__contains=[name])
    if kind == "like" and name.isascii() and name.isdigit() and len(name) < 19:
        return runs.filter(placement__group_id=int(name))
    if key == "other":
        # A union can use an index for each half, and an OR across two tables cannot.
        unlike, erased = Placement.objects.filter(group=None), Run.objects.filter(erased_at__isnull=False)
        return runs.filter(pk__in=unlike.values("pk").union(erased.values("pk"), all=True))
    if key == "waiting":
        return runs.filter(tags=[], placement=None, erased_at=None)
    return runs.none()


def outside(runs: QuerySet[Run], keys: Iterable[str]) -> QuerySet[Run]:
    """The runs that are in none of these groups."""
    keys = list(keys)
    rest = runs.exclude(tags__overlap=[key[4:] for key in keys if key.startswith("tag:")])
    for key in (key for key in keys if not key.startswith("tag:")):
        rest = rest.exclude(pk__in=narrow(runs, key).values("pk"))
    return rest
