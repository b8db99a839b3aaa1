"""Sends every form in routes.txt twice, and each that edits from a page opened before a colleague's change.

A new form needs its kind in routes.txt. If the walk's values do not make it succeed, give it a line in
`NEEDS`. If it `edits`, it needs a line in `STALE` too.
"""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client

from agents.experiments import playground
from agents.experiments.tasks import task_sets
from agents.gate import training
from agents.jobs.worker import drain
from agents.replays.models import Moment
from playbooks import catalog
from playbooks.actors import Actor
from playbooks.intake.models import Upload
from playbooks.models import Run
from playbooks.review import decisions, proposals
from playbooks.review.drafts import Draft
from playbooks.runs import labels
from playbooks.serving import snapshots
from playbooks.webhooks.models import Webhook
from tests.fixtures.database import every_row
from tests.fixtures.experiments import add_tasks, tickets
from tests.fixtures.pages import PASSWORD, read_form
from tests.fixtures.playbooks import ADMIN, report
from tests.fixtures.walk import World, listed_routes

FORMS = {
    route.path.replace("/playbooks/<slug>/", ""): route
    for route in listed_routes()
    if route.method == "POST" and not route.is_api
}
P = "/playbooks/support/"


@pytest.fixture
def world(db, model, listener):
    """The walk's playbook, with a stand-in model and a stand-in for the addresses that an admin sets."""
    made = World()
    model.always("generator", {"explanation": "I looked.", "cited": [], "answer": "K4"})
    made.values["url"] = listener.url
    Webhook.objects.update(url=listener.url)
    return made


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
    snapshots.forget()


def browser_of(world, who):
    client = Client(headers={"HX-Request": "true"})
    client.cookies.load(world.callers[who].cookies)
    return client


def stored():
    return every_row() | {"accounts_receipt": None, "django_session": None}


def approved(world):
    decisions.approve(world.playbook, world.values["ids"][:1], ADMIN)
    return {"undo": f"{world.values['ids'][0]}:1", "number": world.playbook.release}


def removed(world):
    decisions.change_now(world.playbook, Draft("remove", [world.values["key"]]), ADMIN)
    return {"number": world.playbook.release}


def staged(world):
    catalog.configure(world.playbook, ADMIN, staged=True)
    return {}


def unpriced(world):
    catalog.configure(world.playbook, ADMIN, models={"judge": "openai:mine"})
    return {}


def grouped(world):
    world.playbook.deltas.filter(pk__in=world.values["ids"]).update(group=world.values["delta_id"])
    return {}


def no_upkeep_waiting(world):
    world.playbook.jobs.filter(kind="upkeep").delete()
    return {}


def answered_try(world):
    job = playground.ask(world.playbook, "Where is my parcel", ADMIN)
    drain(["playground"])
    return {"pk": job.pk, "verdict": "right"}


def read_upload(world):
    Upload.objects.update(status=Upload.Status.DONE)
    return {"choice": "all"}


def failed_run(world):
    Run.objects.update(status=Run.Status.FAILED)
    return {}


def skipped_run(world):
    return {"label": labels.answer(Run.objects.first(), None, "", Actor("site", "admin")).pk}


def earlier_run(world):
    catalog.configure(world.playbook, ADMIN, screen=True)
    return {"through": report(world.playbook, reflect=False).pk}


def tasks_at_hand(world):
    return {"tasks": add_tasks(tickets("Worried"), "test", "tickets", playbook=world.playbook).name}


def unused_tasks(world):
    return {"pk": add_tasks(tickets("Worried"), "test", "tickets", playbook=world.playbook).pk}


def trained_gate(world):
    for number in range(40):
        report(world.playbook, f"Task {number}", serve=True, success=True, cited=[world.values["key"]])
    training.train(world.playbook)
    return {}


def saved_moment(world):
    Moment.objects.update(is_saved=True)
    return {}


def file(name, text):
    return SimpleUploadedFile(name, text.encode())


NEW_TASKS = {"name": "more", "grader": "exact", "action": "add"}
NEW_PASSWORD = dict.fromkeys(["new_password1", "new_password2"], "another long phrase")
# What a form needs beyond the walk's values, or a function that prepares for it and returns that.
NEEDS = {
    "/password/": {"old_password": PASSWORD, **NEW_PASSWORD},
    "/join/<secret>/": {"username": "newcomer", "password": PASSWORD},
    "/site/people/role/": {"role": "reviewer"},
    "inbox/undo/": approved,
    "inbox/<delta_id>/apart/": grouped,
    "releases/<number>/rollback/": lambda world: {"saw": world.playbook.release, "confirm": "1"},
    "releases/<number>/restore/<key>/": removed,
    "rollout/promote/": staged,
    "edit/copy/send/": {"to_playbook": "other"},
    "upkeep/": no_upkeep_waiting,
    "retry/": failed_run,
    "problems/label/undo/": skipped_run,
    "problems/screen/earlier/": earlier_run,
    "import/playbook/": {"file": file("rules.md", "- Greet the customer.")},
    "import/traces/": {"files": file("runs.jsonl", '{"task": "Refund order 7"}')},
    "import/<upload_id>/reflect/": read_upload,
    "experiments/start/": tasks_at_hand,
    "experiments/<pk>/act/": {"action": "cancel"},
    "task-sets/upload/": {**NEW_TASKS, "file": file("more.csv", "question,answer\nWhere is it,K4\n")},
    "task-sets/from-runs/": {**NEW_TASKS, "grader": "judge"},
    "task-sets/<pk>/delete/": unused_tasks,
    "replays/check/": saved_moment,
    "trials/start/": tasks_at_hand,
    "playground/<pk>/mark/": answered_try,
    "gate/threshold/": {"preload_threshold": 0.3},
    "gate/save/": {"scorer": "local", "shadow": "on"},
    "settings/webhook/save/": {"quiet_minutes": 5},
}


def prepare(world, name, needs):
    world.playbook.refresh_from_db()
    needed = needs(world) if callable(needs) else needs
    url, values = world.fill(FORMS[name], needed)
    return url, {name: value for name, value in (values | needed).items() if not isinstance(value, dict)}


@pytest.mark.slow
def test_every_form_sent_twice_happens_once(world):
    assert not [name for name, route in FORMS.items() if not route.kind], "Give its kind in routes.txt."
    faults = []
    for name, route in FORMS.items():
        if route.kind == "session":
            continue
        client = browser_of(world, "anonymous" if route.need == "public" else "site")
        with undone():
            url, fields = prepare(world, name, NEEDS.get(name, {}))
            states, answers = [stored()], []
            for _ in range(2):
                for value in fields.values():
                    if isinstance(value, SimpleUploadedFile):
                        value.seek(0)
                answers.append(client.post(url, fields, headers={"Idempotency-Key": "one"}))
                states.append(stored())
                if route.need == "public":  # A browser that sends twice has not yet had the new session.
                    client.cookies.clear()
        first, second = ((a.status_code, a.get("HX-Redirect"), a.text) for a in answers)
        if first[0] >= 400:
            faults.append(f"{name} was refused, so it needs a line in NEEDS: {first[2][:200]}")
        elif (states[0] == states[1]) != (route.kind == "shows"):
            faults.append(f"{name} {'wrote' if route.kind == 'shows' else 'wrote nothing'}: {first[2][:200]}")
        elif (states[1], first) != (states[2], second):
            faults.append(f"{name} acted twice, or answered differently: {second[2][:200]}")
    assert not faults, "\n".join(faults)


@dataclass
class Stale:
    """Two people open `page`. A colleague sends `theirs`, and then `mine` is sent from the older page."""

    page: str
    theirs: dict | Callable  # A function makes their change by another way than this form.
    mine: dict = field(default_factory=dict)
    where: str = "*"  # Selects the form, where the page has several for one address.
    needs: dict | Callable = field(default_factory=dict)


def reword_delta(name):
    def reword(world):
        changes = Draft("", content="Theirs.", paths=["$.theirs"])
        proposals.edit(world.playbook, world.values[name], changes, ADMIN)

    return reword


def reword_entry(world):
    decisions.change_now(world.playbook, Draft("revise", [world.values["key"]], content="Theirs."), ADMIN)


def correct_task(world):
    task_set = task_sets.get_task_set(world.playbook, world.values["tasks"])
    task_sets.edit_task(task_set, world.values["task_id"], {"target": "Theirs."}, ADMIN)


def move_webhook(world):
    Webhook.objects.update(url=world.values["url"] + "/theirs")


ROLE = {"theirs": {"role": "reviewer"}, "mine": {"role": "admin"}, "where": ":has([value=viewer])"}
VERDICT = {"theirs": {"verdict": "helpful"}, "mine": {"verdict": "neutral"}}
TASK_FORM = P + "task-sets/{task_set}/tasks/{task_id}/"
STALE = {
    "/site/people/role/": Stale("/site/people/", **ROLE),
    "settings/people/role/": Stale(P + "settings/people/", **ROLE),
    "inbox/decide/": Stale(
        P + "inbox/?delta={delta_id}", reword_delta("delta_id"), {"content": "Mine."}, "#editor"
    ),
    "inbox/merge/": Stale(
        "POST " + P + "inbox/merge/editor/", reword_delta("delta_id"), {"content": "Mine."}
    ),
    "edit/save/": Stale(P + "edit/?keys={key}", {"content": "Theirs."}, {"content": "Mine."}),
    "edit/change/": Stale(P + "entries/{key}/", reword_entry, {"action": "remove", "confirm": "1"}),
    "problems/<problem_id>/save/": Stale(
        P + "problems/{problem_id}/", {"title": "Theirs"}, {"title": "Mine"}, "#edit-problem"
    ),
    "feedback/<run_id>/": Stale(P + "runs/{run_id}/", {"feedback": "Theirs."}, {"feedback": "Mine."}),
    "overrule/<run_id>/<key>/": Stale(P + "runs/{run_id}/", **VERDICT),
    "evidence/entries/<key>/overrule/": Stale(P + "evidence/entries/{key}/?verdict=harmful", **VERDICT),
    "releases/<number>/rollback/": Stale(P + "releases/1/preview/", reword_entry, {"confirm": "1"}),
    "rollout/promote/": Stale(P + "rollout/?release=1", {"release": "0"}, needs=staged),
    "experiments/endpoint/": Stale(P + "experiments/", {"url": "{url}/theirs"}, {"url": "{url}/mine"}),
    "task-sets/<pk>/tasks/<task>/save/": Stale(TASK_FORM, {"target": "Theirs."}, {"target": "Mine."}),
    "task-sets/<pk>/tasks/<task>/remove/": Stale(TASK_FORM, correct_task),
    "playground/<pk>/mark/": Stale(
        P + "playground/{pk}/", {"verdict": "right"}, {"verdict": "wrong"}, needs=answered_try
    ),
    "gate/threshold/": Stale(
        P + "gate/", {"preload_threshold": "0.3"}, {"preload_threshold": "0.4"}, needs=trained_gate
    ),
    "gate/save/": Stale(P + "gate/", {"input_price": "3"}, {"input_price": "4"}),
    "gate/fields/deltas/<delta_id>/paths/save/": Stale(
        P + "gate/fields/deltas/{delta_id}/paths/", {"paths": "$.theirs"}, {"paths": "$.mine"}
    ),
    "settings/save/": Stale(P + "settings/", {"sections": "{sections}"}, {"sections": "{sections}\nMine"}),
    "settings/models/save/": Stale(
        P + "settings/models/", {"effort": "low"}, {"effort": "high"}, ":has([value*=sonnet])"
    ),
    "settings/price/": Stale(
        P + "settings/", {"input": "3", "output": "3"}, {"input": "4", "output": "4"}, needs=unpriced
    ),
    "settings/webhook/save/": Stale(P + "settings/webhook/", {"quiet_minutes": "5"}, {"quiet_minutes": "6"}),
    "settings/webhook/remove/": Stale(P + "settings/webhook/", move_webhook),
}


@pytest.mark.slow
def test_no_form_from_an_older_page_undoes_a_colleagues_change(world):
    edits = {name for name, route in FORMS.items() if route.kind == "edits"}
    assert edits == set(STALE), "Each form that edits needs a line in STALE."
    client, faults = browser_of(world, "site"), []
    for name, case in STALE.items():
        with undone():
            url, values = prepare(world, name, case.needs)
            method, _, address = case.page.format(**values).rpartition(" ")
            whole = {"HX-History-Restore-Request": "true"}
            page = client.post(address, values) if method else client.get(address, headers=whole)
            shown = read_form(page.text, url, case.where)
            mine = shown | filled(case.mine, values)
            before = stored()
            with undone():  # So that the refusal below can only be for the colleague's change.
                alone = client.post(url, mine)
                if stored() == before:
                    faults.append(f"{name} wrote nothing even by itself: {alone.text[:200]}")
            if callable(case.theirs):
                case.theirs(world)
            else:
                assert client.post(url, shown | filled(case.theirs, values)).status_code == 200, name
            before = stored()
            late = client.post(url, mine)
            if stored() != before or not (late.status_code == 409 or "after you saw it" in late.text):
                faults.append(f"{name} was not refused: {late.status_code} {late.text[:200]}")
    assert not faults, "\n".join(faults)


def filled(fields, values):
    return {name: value.format(**values) for name, value in fields.items()}
