"""What an installation shows, as JSON. It is taken when a fixture is made, and again after its upgrade."""

from django.contrib.auth.models import User

from agents.experiments.models import Experiment
from agents.replays.models import Comparison
from filmroom.accounts.models import Token
from playbooks.models import COUNTERS, Canary, Playbook, Problem, Turn
from playbooks.serving.snapshots import Snapshot
from tests.fixtures.database import row_counts

# They open nothing but the fixtures.
PASSWORD, TOKEN = "a password for the fixture", "fr_a-token-for-the-fixture"
GROW_WITH_THE_SCHEMA = ("django_migrations", "django_content_type", "auth_permission")


def take():
    return {
        "rows": {name: count for name, count in row_counts().items() if name not in GROW_WITH_THE_SCHEMA},
        "roles": _rows(User.objects, "username", "memberships__role", "memberships__playbook__slug"),
        "tokens": _rows(Token.objects, "name", "role", "playbooks__slug"),
        "experiments": _rows(Experiment.objects, "mode", "status", "task_set__name"),
        "problems": _rows(Problem.objects, "title", "cause", "run_count", "sightings__run__public_id"),
        "turns": _rows(Turn.objects, "public_id", "run__public_id"),
        "canaries": _rows(Canary.objects, "playbook__promoted", "release", "share", "status"),
        "replays": _rows(Comparison.objects, "result", "moment__is_saved", "steps__verdict"),
        "playbooks": {playbook.slug: _of_playbook(playbook) for playbook in Playbook.objects.all()},
    }


def _of_playbook(playbook):
    releases = [Snapshot(playbook, number) for number in range(1, playbook.release + 1)]
    return {
        "releases": [{"text": each.text, "field_rules": each.field_rules} for each in releases],
        "counters": _rows(playbook.entries, "key", *COUNTERS),
        "deltas": _rows(playbook.deltas, "op", "status", "support", "content", "reason"),
        "runs": _rows(playbook.runs, "public_id", "status", "success"),
        "jobs": _rows(playbook.jobs, "kind", "status"),
    }


def _rows(manager, *fields):
    return [" | ".join(map(str, row)) for row in manager.order_by("pk", *fields).values_list(*fields)]
