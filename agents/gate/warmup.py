"""Loading large playbooks into a new process, so that no agent waits seconds for its first context."""

from agents.gate import config, scorer_cache
from agents.gate.profiles import profile_of
from playbooks.models import Playbook
from playbooks.serving import snapshots

LARGE = 1000  # Entries. Fewer load in a moment.


def warm() -> None:
    large = Playbook.objects.filter(parent=None, entry_count__gte=LARGE).order_by("-entry_count")
    for playbook in large[: snapshots.KEPT]:
        training = profile_of(playbook, config.settings_of(playbook)).training
        scorer_cache.local_scorer(snapshots.current(playbook), training).score_all("", inline=0)
