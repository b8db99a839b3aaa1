import pytest

from agents.gate.fields import payloads, training
from agents.gate.fields.models import FieldTraining
from agents.gate.fields.rules import comparison, rule_proposals
from agents.gate.fields.text import compact
from agents.jobs import upkeep
from playbooks import jobs
from playbooks.review import decisions, proposals
from playbooks.review.drafts import Draft
from tests.fixtures.playbooks import ADMIN
from tests.fixtures.tool_payloads import ORDER, add_rule, exchange, order, report_order

NOISE = ["$.debug", "$.items[*].thumbnail_url", "$.region"]


def keep_up(playbook):
    playbook.refresh_from_db()
    training.train(playbook)
    rule_proposals.propose_rules(playbook)
    return list(playbook.deltas.pending())


@pytest.fixture
def busy(playbook):
    playbook.reflect = False
    playbook.save()
    for number in range(2, 8):
        report_order(playbook, number)
    return playbook


def test_upkeep_proposes_the_noise_with_a_replay_and_drops_nothing_until_approved(busy):
    upkeep.upkeep_job(jobs.enqueue("upkeep", busy))
    (delta,) = busy.deltas.pending()
    assert delta.rule == {"tool": "get_order", "paths": NOISE, "action": "drop"}
    replay = delta.detail["replay"]
    assert (replay["runs"], replay["acted"], replay["acted_lost"]) == (6, 6, 0)
    assert replay["after"] < replay["before"] * 0.7
    assert payloads.prepare(busy, "get_order", ORDER).omitted == []
    decisions.approve(busy, [delta.pk], ADMIN)
    assert sorted(payloads.prepare(busy, "get_order", ORDER).omitted) == NOISE


def test_a_field_dropped_for_never_varying_is_kept_when_it_does(busy):
    decisions.approve(busy, [delta.pk for delta in keep_up(busy)], ADMIN)
    report_order(busy, 9, {**order(9), "region": "embargoed"})
    keep_up(busy)
    assert (
        payloads.prepare(busy, "get_order", {**ORDER, "region": "embargoed"}).payload["region"] == "embargoed"
    )
    assert "region" not in payloads.prepare(busy, "get_order", ORDER).payload


@pytest.mark.parametrize(
    ("policy", "proposed"),
    [("Be kind.", True), ("Exchanges need a warranty.", False), ("Extended cover pays for repairs.", False)],
)
def test_an_unrepeated_field_is_spared_if_the_policy_names_it_or_its_values(playbook, policy, proposed):
    for number in range(2, 24):
        comment = {"body": f"It came with crack number {number} in the side", "stars": number % 2 == 0}
        comment["html_body"] = f"<p>{comment['body']}</p>"
        report_order(playbook, number, {**order(number), **comment}, policy=policy)
    (delta,) = keep_up(playbook)
    assert set(delta.rule["paths"]) == {*NOISE, "$.html_body", *(["$.warranty"] if proposed else [])}


@pytest.mark.parametrize("verb", ["leave", "approve", "reject", "trim", "delete"])
def test_people_are_asked_once_unless_they_only_cleared_it_away(busy, verb):
    (delta,) = keep_up(busy)
    if verb == "trim":
        proposals.edit(busy, delta.pk, Draft("", paths=["$.debug"]), ADMIN)
    elif verb != "leave":
        getattr(decisions, verb)(busy, [delta.pk], ADMIN)
    report_order(busy, 9)
    assert len([again for again in keep_up(busy) if again.pk != delta.pk]) == (verb == "delete")


def test_runs_that_hold_the_compact_text_teach_as_much(playbook):
    for number in range(2, 8):
        report_order(playbook, number, compact.write(order(number)))
    assert keep_up(playbook)[0].rule["paths"] == NOISE


def test_two_runs_are_too_few(playbook):
    report_order(playbook, 2)
    report_order(playbook, 3)
    assert keep_up(playbook) == []


def test_training_is_skipped_when_nothing_changed(busy):
    keep_up(busy)
    trained = FieldTraining.objects.get().pk
    keep_up(busy)
    assert FieldTraining.objects.get().pk == trained


def test_the_threshold_is_calibrated_on_other_tasks(playbook):
    for number in range(2, 42):
        report_order(playbook, number)
    training.train(playbook)
    report = FieldTraining.objects.get().report
    assert report["missed"] <= training.MISS_RATE and report["below"] > 0.5 and report["error"] < 0.05


def test_a_replay_names_the_runs_that_repeated_a_dropped_value(playbook):
    run = report_order(playbook, 2, between=[{"role": "assistant", "content": "It ships from EU-West."}])
    replay = comparison.replay(
        playbook, {"tool": "get_order", "paths": ["$.region", "$.voucher"], "action": "drop"}
    )
    assert (replay["repeated_lost"], replay["acted_lost"], replay["harmed"]) == (1, 0, [run.public_id])
    assert [(field["path"], field["dropped"]) for field in replay["fields"]] == [
        ("$.voucher", 0),
        ("$.region", 1),
    ]


def miss(playbook, wanted=(), payload=ORDER):
    result = payloads.filter_payload(playbook, "get_order", payload)
    payloads.fetch(playbook, result.ref, wanted)
    return result


@pytest.mark.parametrize(("wanted", "protected"), [((), ["$.debug", "$.region"]), (["region"], ["$.region"])])
def test_repeated_misses_propose_protecting_the_path(playbook, wanted, protected):
    add_rule(playbook, "drop", "$.debug", "$.region")
    miss(playbook, wanted), miss(playbook, wanted)
    assert keep_up(playbook) == []
    miss(playbook, wanted)
    (delta,) = keep_up(playbook)
    assert (delta.rule["action"], delta.rule["paths"]) == ("protect", protected)
    decisions.approve(playbook, [delta.pk], ADMIN)
    assert keep_up(playbook) == []
    assert "region" in payloads.prepare(playbook, "get_order", ORDER).payload


def test_runs_show_which_omitted_field_a_fetch_was_for(playbook):
    add_rule(playbook, "drop", "$.debug", "$.region")
    results = [miss(playbook) for _ in range(3)]
    fetched = exchange("fetch_payload", {"ref": results[0].ref}, ORDER)
    report_order(
        playbook, 1, results[0].text, between=[*fetched, {"role": "assistant", "content": "eu-west"}]
    )
    assert [delta.rule["paths"] for delta in keep_up(playbook)] == [["$.region"]]


def test_odd_results_and_arguments_do_not_stop_upkeep(playbook):
    odd = exchange("odd", [[{"\x00": 1}]], {"k\x00\ud800": {"": [None, [1], {}]}, "n": float("nan")})
    for number in range(2, 8):
        report_order(playbook, number, between=odd)
    assert NOISE in [delta.rule["paths"] for delta in keep_up(playbook)]
