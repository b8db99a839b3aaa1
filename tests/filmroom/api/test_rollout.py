import pytest

from agents.jobs import upkeep
from agents.learning.given_entries import MARK, entries_given, without_entries
from agents.learning.reflector import reflect
from playbooks import catalog
from playbooks.models import Evidence, Run
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.serving import snapshots
from tests.fixtures.api import Api
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, report
from tests.fixtures.replies import findings
from tests.fixtures.rollouts import NEW, OLD, serve, traffic

TASK = {"task": "Refund order 7"}


def release_of(api, **asked):
    return api.post("context", TASK | asked)["release"]


def test_without_stages_an_approval_is_live_and_there_is_nothing_to_promote(playbook, api):
    add_entry(playbook, OLD)
    assert (api.get("")["staged"], api.get("")["citations"]) == (False, True)
    assert api.post("context", TASK)["stage"] == "production"
    assert release_of(api) == release_of(api, stage="staging") == api.get("rollout")["production"] == 1
    assert "Turn on `staged`" in api.post("promote", {"release": 1}, expect=409)["detail"]


def test_an_approval_reaches_staging_only_until_it_is_promoted(staged, api, agent_api):
    production, staging = (agent_api.post("context", TASK | more) for more in ({}, {"stage": "staging"}))
    assert (production["release"], production["stage"], NEW in production["text"]) == (1, "production", False)
    assert (staging["release"], staging["stage"], NEW in staging["text"]) == (2, "staging", True)
    rollout = api.post("promote", {"release": 2})
    assert (rollout["production"], rollout["candidate"], rollout["status"]) == (2, None, "none")
    assert NEW in agent_api.post("context", TASK)["text"]


def test_production_goes_back_in_one_step_and_staging_stays(staged, api):
    for number in (2, 0, 1, 1):
        api.post("promote", {"release": number})
        assert (release_of(api), release_of(api, stage="staging")) == (number, 2)
    assert staged.events.filter(action="promote").count() == 3


def test_turning_stages_off_makes_the_newest_live_and_on_again_keeps_it(staged, api):
    api.post("promote", {"release": 2, "share": 0.5})
    api.patch("", {"staged": False})
    assert (release_of(api), api.get("rollout")["status"]) == (2, "none")
    api.patch("", {"staged": True})
    add_entry(staged, "Say goodbye.")
    assert release_of(api) == 2


@pytest.mark.parametrize("role", ["agent", "viewer", "reviewer"])
def test_only_an_admin_promotes(staged, role):
    Api(role).post("promote", {"release": 2}, expect=403)
    assert fresh(staged).production == 1


@pytest.mark.parametrize(
    ("path", "body", "status", "said"),
    [
        ("promote", {"release": 9}, 404, "no release 9"),
        ("promote", {"release": 2, "share": 10}, 422, "from 0 to 1"),
        ("promote", {"release": 2, "share": float("nan")}, 422, "from 0 to 1"),
        ("promote", {"release": 1, "share": 0.5}, 409, "production's already"),
        ("context", TASK | {"release": 9}, 404, "no release 9"),
        ("context", TASK | {"stage": "qa"}, 422, "stage"),
        ("context", TASK | {"stage": "staging", "release": 1}, 422, "not both"),
    ],
)
def test_a_bad_request_names_its_cause(staged, api, path, body, status, said):
    assert said in api.post(path, body, expect=status)["detail"]


def test_documents_and_entries_follow_the_stage_or_the_context(playbook, api, agent_api):
    kept = add_entry(playbook, "Thirty days.", kind="document", summary="Returns").key
    gone = add_entry(playbook, OLD).key
    api.patch("", {"staged": True})
    decisions.change_now(playbook, Draft("revise", [kept], content="Ten days."), ADMIN)
    decisions.change_now(playbook, Draft("remove", [gone]), ADMIN)
    added = add_entry(playbook, NEW).key
    staging = agent_api.post("context", TASK | {"stage": "staging"})["context_id"]
    for route in ("documents", "entries"):
        assert agent_api.get(f"{route}/{kept}")["content"] == "Thirty days."
        assert agent_api.get(f"{route}/{gone}")["content"] == OLD
        assert "in release 2" in agent_api.get(f"{route}/{added}", expect=404)["detail"]
        for query in ("stage=staging", "release=3", f"context_id={staging}"):
            assert agent_api.get(f"{route}/{kept}?{query}")["content"] == "Ten days."
    assert [each["key"] for each in agent_api.get("entries")["items"]] == [kept, gone]
    assert agent_api.get("entries?q=thirty")["items"][0]["content"] == "Thirty days."
    assert [each["key"] for each in api.get("entries")["items"]] == [kept, added]


def test_a_field_rule_drops_nothing_in_production_until_it_is_promoted(staged, api):
    add_entry(staged, None, op="field_rule", tool="lookup", paths=["$.banner"], action="drop")
    call = {"tool": "lookup", "payload": {"name": "Ada", "banner": "Spring sale. " * 40}}
    staging = api.post("context", TASK | {"stage": "staging"})["context_id"]
    assert api.post("filter", call)["omitted"] == []
    for asked in ({"stage": "staging"}, {"release": 3}, {"context_id": staging}):
        assert len(api.post("filter", call | asked)["omitted"]) == 1
    api.post("promote", {"release": 3})
    assert len(api.post("filter", call)["omitted"]) == 1


def test_an_earlier_release_is_read_once_and_outlasts_later_approvals(staged, django_assert_num_queries):
    first = snapshots.at(staged, 1)
    add_entry(staged, "Say goodbye.")
    with django_assert_num_queries(0):
        assert snapshots.at(staged, 1) is first
    assert [len(snapshots.at(staged, number).entries) for number in (0, 1, 2, 3)] == [0, 1, 2, 3]


def test_a_conversation_keeps_its_side_of_a_canary_as_the_share_grows(staged, api):
    def in_canary():
        return {n for n in range(40) if release_of(api, conversation=n) == 2}

    api.post("promote", {"release": 2, "share": 0.4})
    first = in_canary()
    assert 0 < len(first) < 40
    assert api.post("promote", {"release": 2, "share": 0.9})["share"] == 0.9
    assert first < in_canary()
    given = api.post("context", TASK | {"conversation": min(first)})
    assert (given["stage"], given["canary"]) == ("production", True)
    api.post("runs", TASK | {"messages": [], "conversation": "c", "context_id": given["context_id"]})
    assert Run.objects.values_list("canary__release", "canary_share").get() == (2, 0.9)
    assert api.post("promote", {"release": 2, "share": 0})["status"] == "none"
    assert release_of(api, conversation=min(first)) == 1


def test_reading_the_rollout_halts_a_harmful_canary(staged, api):
    started = api.post("promote", {"release": 2, "share": 0.5})
    assert (started["candidate"], started["status"], started["estimate"]) == (2, "running", None)
    runs = traffic(staged, 30, lambda release: release == 1)
    rollout = api.get("rollout")
    assert (rollout["status"], rollout["production"], rollout["share"]) == ("halted", 1, 0)
    assert rollout["low"] <= rollout["estimate"] < rollout["high"] < 0
    assert rollout["reason"].startswith("Verified success was 0%")
    assert {release_of(api) for _ in range(10)} == {1}
    in_flight = next(run.context_id for run in runs if run.release == 2)
    api.get(f"documents/{staged.entries.latest('pk').key}?context_id={in_flight}", expect=404)


def test_a_misspelt_share_promotes_nothing(staged, api):
    assert api.post("promote", {"release": 2, "percent": 10}, expect=422)["detail"].startswith("percent: ")
    assert api.get("rollout")["production"] == 1


def test_a_promotion_that_names_what_it_saw_is_refused_once_that_has_moved(staged, api):
    start = {"release": 2, "share": 0.5, "saw": api.get("rollout")["state"]}
    running = api.post("promote", start)["state"]
    staged.canaries.update(status="halted")
    for late in (start, {"release": 2, "saw": running}):
        assert "release 2 is halted" in api.post("promote", late, expect=409)["detail"]
    rollout = api.get("rollout")
    assert (rollout["production"], rollout["status"]) == (1, "halted")
    assert api.post("promote", {"release": 2, "saw": rollout["state"]})["production"] == 2


def test_without_citations_no_key_is_served_and_entries_are_still_counted(playbook, agent_api):
    rule = add_entry(playbook, OLD)
    document = add_entry(playbook, "Thirty days. " * 200, kind="document", summary="Returns")
    catalog.configure(playbook, ADMIN, citations=False)
    whole, part = (agent_api.post("context", TASK | more) for more in ({}, {"budget_tokens": 150}))
    fetched = agent_api.get(f"documents/item.{document.pk}")
    assert f"- item.{document.pk}: Returns" in part["text"]
    assert fetched["text"].startswith("- Returns\nThirty days.")
    for text in (whole["text"], part["text"], fetched["text"]):
        assert not [word for word in (rule.key, document.key, "Cite", "[") if word in text]

    messages = [{"role": "system", "content": "Be kind.\n" + part["text"]}]
    run = report(playbook, context_id=whole["context_id"], messages=messages, cited=[])
    assert (run.cited, Evidence.objects.filter(served=True).count()) == (None, 2)
    shown = without_entries(messages, entries_given(run, messages))
    assert shown[0]["content"].startswith(f"Be kind.\n{MARK}## Documents not loaded")


def test_without_citations_the_reflectors_verdicts_still_count(playbook, model):
    entry = add_entry(playbook, OLD)
    catalog.configure(playbook, ADMIN, citations=False)
    model.script("reflector", findings(verdicts={entry.key: "harmful"}))
    reflect(report(fresh(playbook), success=False, serve=True))
    assert entry.key in model.requests[0].user
    assert (fresh(entry).served, entry.cited, entry.harmful) == (1, 0, 1)


def test_without_citations_an_effect_is_still_measured(playbook):
    entry = add_entry(playbook, NEW)
    catalog.configure(playbook, ADMIN, citations=False, withhold_rate=0.5)
    for given in (serve(playbook) for _ in range(30)):
        report(playbook, success=bool(given.withheld), context_id=str(given.pk), reflect=False)
    upkeep.STEPS["effects"](playbook)
    assert fresh(entry).effect_verdict == "hurts"


def test_an_import_can_pin(api):
    api.post("import?name=policy.md&approve=true&pin=true", "- Greet by name.")
    assert [entry["pinned"] for entry in api.get("entries")["items"]] == [True]
