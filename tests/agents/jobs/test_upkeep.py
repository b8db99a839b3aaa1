from datetime import timedelta

import pytest
from django.utils import timezone

from agents.jobs import upkeep
from agents.refine import draft_merge
from playbooks import catalog, jobs
from playbooks.errors import Refused
from playbooks.formats import read_playbook
from playbooks.models import Delta, Entry, Revision, Run
from playbooks.review import counters, decisions, edits
from playbooks.review.drafts import Draft
from playbooks.runs import evidence
from playbooks.transfer import imports
from tests.fixtures.model import Status
from tests.fixtures.playbooks import ADMIN, REVIEWER, add_entry, fresh, propose, report
from tests.fixtures.refining import FAULT_FILES, always

SHORT = "When listing orders, request every page of list_orders until an empty page comes back."
FULL = f"{SHORT} Pages hold 20 orders."
REWORDED = (
    "When listing orders, request each page of list_orders until an empty page arrives. Sort by created_at."
)
UNRELATED = ["Reply in the customer's language.", "Convert timestamps to UTC.", "Gift cards are final."]
HURTS = {"estimate": -0.2, "low": -0.3, "high": -0.1, "served_runs": 800, "withheld_runs": 200}


@pytest.fixture
def keep_up(playbook, run_jobs):
    def run(status="done"):
        job = jobs.enqueue("upkeep", playbook)
        release = fresh(playbook).release
        run_jobs("upkeep")
        assert fresh(job).status == status, job.error
        assert fresh(playbook).release == release
        return job

    return run


def load(playbook, *lines):
    text = "## Orders\n" + "".join(f"[ord-{n:05}] {line}\n" for n, line in enumerate(lines, 1))
    imports.import_outline(playbook, read_playbook(text.encode(), "p.txt"), "p.txt", ADMIN, approve=True)
    return list(playbook.entries.order_by("pk"))


def judge(playbook, entry, verdict, times):
    for _ in range(times):
        run = report(playbook, success=verdict == "helpful", cited=[entry.key])
        evidence.record_verdicts(run, {entry.key: (verdict, "It skipped the last page.")})


def broken(playbook):
    raise ZeroDivisionError("no entries")


def test_a_failing_step_fails_the_job_but_not_the_other_steps(playbook, keep_up, monkeypatch):
    monkeypatch.setattr(upkeep, "STEPS", {"first": broken, **upkeep.STEPS})
    load(playbook, SHORT, SHORT)
    assert "“first” failed: ZeroDivisionError: no entries" in keep_up("failed").error
    assert playbook.deltas.pending().count() == 1


def test_upkeep_embeds_and_recounts(playbook, keep_up):
    [entry] = load(playbook, f"helpful=4 harmful=0 :: {SHORT}")
    keep_up()
    Entry.objects.update(helpful=99)
    keep_up()
    assert fresh(entry).helpful == 4
    assert entry.revision.embedding is not None


@pytest.mark.slow
def test_an_approved_merge_keeps_every_detail_counter_and_source(playbook, keep_up, model):
    model.always("judge", always("same"))
    model.always("curator", {"content": f"{FULL} Sort by created_at."})
    entries = load(
        playbook, f"helpful=2 harmful=0 :: {SHORT}", FULL, f"helpful=3 harmful=1 :: {REWORDED}", SHORT
    )
    judge(playbook, entries[3], "helpful", 1)
    keep_up()
    merge = playbook.deltas.pending().get()
    assert sorted(merge.targets) == [entry.key for entry in entries]
    assert "20 orders" in merge.content
    assert "created_at" in merge.content
    assert merge.content.count("list_orders") == 1
    assert "left out or moved: each, arrives" in merge.rationale
    decisions.approve(playbook, [merge.pk], ADMIN)
    survivor = playbook.entries.live().get()
    assert (survivor.helpful, survivor.harmful, survivor.cited) == (6, 1, 1)
    assert sorted(counters.with_merged_parts(survivor)) == [entry.pk for entry in entries]


def import_file(playbook, path):
    outline = read_playbook(path.read_bytes(), path.name)
    imports.import_outline(playbook, outline, path.name, ADMIN, approve=True)


@pytest.mark.parametrize("small_judge", [False, True])
@pytest.mark.parametrize("path", FAULT_FILES, ids=lambda path: path.stem)
def test_look_alike_entries_are_not_merged(playbook, keep_up, request, path, small_judge):
    if small_judge:
        model = request.getfixturevalue("model")
        model.use("openai")
        model.always("judge", always("same"))
    import_file(playbook, path)
    keep_up()
    assert playbook.entries.live().count() >= 2
    assert not playbook.deltas.pending().exists()


@pytest.mark.slow
def test_with_no_model_the_six_exact_repeats_of_appworld_are_merged(playbook, keep_up, shared_data):
    import_file(playbook, shared_data / "playbooks" / "ace" / "appworld_offline_trained.txt")
    keep_up()
    merges = [set(delta.targets) for delta in playbook.deltas.pending().filter(op="merge")]
    repeats = [{"code-00156", "code-00160"}]
    for pair in ((43, 312), (120, 121), (149, 272), (200, 318), (257, 261)):
        repeats.append({f"vc-{number:05}" for number in pair})
    assert [repeat for repeat in repeats if not any(repeat <= merge for merge in merges)] == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"section": "Always"}, {"section": "Never"}),
        ({"summary": "On a branch"}, {"summary": "On main"}),
        ({"kind": "code", "content": "ls -r"}, {"kind": "code", "content": "ls -R"}),
    ],
)
def test_one_text_with_another_scope_or_as_other_code_is_not_merged(playbook, keep_up, one, other):
    for fields in (one, other):
        add_entry(playbook, **{"content": "Force-push.", **fields})
    keep_up()
    assert not playbook.deltas.pending().exists()


def test_a_merge_that_the_first_release_guessed_at_is_withdrawn(playbook, keep_up):
    keys = [entry.key for entry in load(playbook, SHORT, REWORDED)]
    rationale = "These are nearly alike; no model has judged them."
    merge = propose(playbook, SHORT, op="merge", targets=keys, rationale=rationale)
    Delta.objects.filter(pk=merge.pk).update(origin="upkeep")
    keep_up()
    assert fresh(merge).status == "deleted"


@pytest.mark.parametrize("other", [FULL, SHORT])
@pytest.mark.slow
def test_a_merge_is_not_proposed_twice_nor_after_its_rejection(playbook, keep_up, other):
    load(playbook, SHORT, other)
    keep_up()
    keep_up()
    decisions.reject(playbook, [playbook.deltas.pending().get().pk], REVIEWER)
    add_entry(playbook, UNRELATED[0])
    keep_up()
    assert playbook.deltas.filter(op="merge").count() == 1


def test_a_stale_merge_is_replaced(playbook, keep_up):
    entries = load(playbook, SHORT, SHORT, SHORT)
    keep_up()
    decisions.approve(playbook, [propose(playbook, op="remove", targets=[entries[0].key]).pk], ADMIN)
    keep_up()
    assert playbook.deltas.undecided().get().targets == [entries[1].key, entries[2].key]


def test_a_model_drafts_the_merge_and_is_held_to_the_details(playbook, keep_up, model):
    whole = f"{FULL} Sort them by created_at."
    model.always("judge", always("same"))
    model.script("curator", {"content": FULL}, {"content": whole})
    load(playbook, FULL, REWORDED)
    keep_up()
    assert playbook.deltas.pending().get().content == whole
    assert "leaves out created_at" in model.asked("curator")[1].user
    asked = len(model.requests)
    keep_up()
    assert len(model.requests) == asked


def test_the_judge_can_strike_out_a_merge(playbook, keep_up, model):
    model.always("judge", always("different"))
    load(playbook, FULL, REWORDED)
    keep_up()
    assert not playbook.deltas.pending().exists()


def test_a_rejected_request_fails_the_job_after_rules_have_done_the_work(playbook, keep_up, model):
    model.always("judge", Status(400))
    load(playbook, FULL, SHORT)
    assert "rejected the request" in keep_up("failed").error
    assert "has every sentence of the others" in playbook.deltas.pending().get().rationale


def test_drafting_a_merge_says_why_it_cannot(playbook):
    with pytest.raises(Refused, match="No model is configured"):
        draft_merge(playbook, [SHORT, FULL])


@pytest.mark.slow
def test_a_rejected_removal_returns_only_with_substantial_new_evidence(playbook, keep_up):
    entry, sound = load(playbook, SHORT, UNRELATED[0])
    judge(playbook, entry, "harmful", 3)
    judge(playbook, sound, "harmful", 2)
    keep_up()
    delta = playbook.deltas.pending().get()
    assert (delta.op, delta.targets, delta.support) == ("remove", [entry.key], 3)
    assert "harmful in 3 runs" in delta.rationale
    assert "It skipped the last page." in delta.rationale
    decisions.reject(playbook, [delta.pk], REVIEWER)
    judge(playbook, entry, "harmful", 2)
    keep_up()
    assert not playbook.deltas.pending().exists()
    judge(playbook, entry, "harmful", 1)
    keep_up()
    assert "harmful in 6 runs" in playbook.deltas.pending().get().rationale


def test_a_removal_is_withdrawn_when_a_person_overrules_its_evidence(playbook, keep_up):
    [entry] = load(playbook, SHORT)
    judge(playbook, entry, "harmful", 3)
    keep_up()
    evidence.overrule(playbook.runs.first(), entry, "neutral", REVIEWER)
    keep_up()
    assert playbook.deltas.get(op="remove").status == "deleted"


def test_an_entry_that_also_helps_is_mended_and_then_starts_afresh(playbook, keep_up, model):
    model.script("curator", {"content": FULL})
    [entry] = load(playbook, SHORT)
    judge(playbook, entry, "harmful", 3)
    judge(playbook, entry, "helpful", 1)
    keep_up()
    keep_up()
    delta = playbook.deltas.pending().get()
    assert (delta.op, delta.content) == ("revise", FULL)
    decisions.approve(playbook, [delta.pk], ADMIN)
    keep_up()
    assert not playbook.deltas.pending().exists()


def test_a_measurement_outweighs_verdicts(playbook, keep_up, monkeypatch):
    # On a copy: putting a deleted step back would move it to the end.
    monkeypatch.setattr(
        upkeep, "STEPS", {name: step for name, step in upkeep.STEPS.items() if name != "effects"}
    )
    hurting, helping = load(
        playbook, f"helpful=9 harmful=0 :: {SHORT}", f"helpful=0 harmful=9 :: {UNRELATED[0]}"
    )
    Entry.objects.filter(pk=hurting.pk).update(effect_verdict="hurts", effect=HURTS)
    Entry.objects.filter(pk=helping.pk).update(effect_verdict="helps")
    keep_up()
    delta = playbook.deltas.pending().get()
    assert delta.targets == [hurting.key]
    assert "-20 points (-30 to -10)" in delta.rationale


@pytest.mark.parametrize(("days", "cited", "found"), [(40, [], True), (5, [], False), (40, None, False)])
def test_only_long_and_known_disuse_counts(playbook, keep_up, days, cited, found):
    used, idle = load(playbook, *UNRELATED[:2])
    add_entry(playbook, SHORT, pinned=True)
    add_entry(playbook, UNRELATED[2], kind="document")
    Revision.objects.update(created_at=timezone.now() - timedelta(days=days))
    Run.objects.bulk_create(Run(playbook=playbook, public_id=n, cited=cited) for n in range(100))
    report(playbook, cited=[used.key])
    keep_up()
    assert [delta.targets for delta in playbook.deltas.pending()] == ([[idle.key]] if found else [])
    if found:
        decisions.reject(playbook, [playbook.deltas.pending().get().pk], REVIEWER)
        keep_up()
        assert not playbook.deltas.pending().exists()


def test_over_budget_the_least_useful_go_and_no_more_than_needed(playbook, keep_up):
    lines = [f"helpful={n} harmful=0 :: {text}" for n, text in zip((5, 0, 9), UNRELATED, strict=True)]
    entries = load(playbook, *lines)
    catalog.configure(playbook, ADMIN, token_budget=fresh(playbook).tokens + 25)
    keep_up()
    keep_up()
    delta = playbook.deltas.pending().get()
    assert delta.targets == [entries[1].key]
    assert "over its budget" in delta.rationale
    catalog.configure(playbook, ADMIN, selection="preload")
    keep_up()
    assert not playbook.deltas.pending().exists()
    catalog.configure(playbook, ADMIN, selection="full")
    keep_up()
    decisions.reject(playbook, [playbook.deltas.pending().get().pk], REVIEWER)
    keep_up()
    assert not playbook.deltas.pending().exists()


def test_pinned_entries_are_never_proposed_for_a_merge_or_removal(playbook, keep_up):
    for content in (SHORT, SHORT, FULL):
        decisions.change_now(playbook, Draft("add", content=content, pinned=True), ADMIN)
    Entry.objects.update(harmful=9, opening={"harmful": 9})
    keep_up()
    assert not Delta.objects.pending().exists()
    keys = list(Entry.objects.values_list("key", flat=True))
    edits.change_entries(playbook, keys, "unpin", "", ADMIN, confirm=True)
    keep_up()
    assert Delta.objects.pending().exists()
