"""A model that turns every request away is paused. The faults come over the wire, through the real SDKs."""

import json
import socket
from datetime import timedelta
from email.utils import format_datetime

import pytest
from django.utils import timezone

from agents import llm
from agents.experiments.models import Attempt
from agents.jobs.worker import drain
from agents.llm import pauses
from agents.models import ModelCall, ModelPause
from playbooks import catalog, jobs
from playbooks.models import Job, Run
from tests.fixtures.experiments import begin
from tests.fixtures.model import CutOff, ProxyPage, Silence, Status
from tests.fixtures.playbooks import ADMIN, fresh, propose, report
from tests.fixtures.refining import always
from tests.fixtures.replies import findings, impression

BLOCKS = [
    ("anthropic", Status(401, "invalid x-api-key"), "did not accept the API key"),
    ("anthropic", Status(400, "Your credit balance is too low to access the API"), "out of credit"),
    ("anthropic", Status(400, "You have reached your specified API usage limits"), "at its limit"),
    ("anthropic", Status(402, "billing"), "out of credit"),
    ("anthropic", Status(429, "enforced_spend_limit_reached"), "at its limit"),
    ("anthropic", Status(429, retry_after=20), "rate limited"),
    ("anthropic", Status(404, "model: claude"), "not found"),
    ("anthropic", Status(400, "The provided model identifier is invalid."), "not found"),
    ("anthropic", Status(400, "Invocation with on-demand throughput isn't supported"), "not found"),
    ("anthropic", Status(403, "The security token is expired"), "denied access"),
    ("anthropic", Status(400, "This model does not support the effort parameter"), "effort parameter"),
    ("anthropic", Status(529), "unavailable"),
    ("anthropic", Silence(0), "could not be reached"),
    ("anthropic", ProxyPage(403), "(403: Blocked by the proxy)"),
    ("anthropic", ProxyPage(200), "(200: Blocked by the proxy)"),
    ("openai", Status(400, "API key not valid. Please pass a valid API key"), "did not accept the API key"),
    ("openai", Status(429, "insufficient_quota"), "out of credit"),
    ("openai", Status(503, retry_after=20), "unavailable"),
    ("openai", Status(500), "unavailable"),
    ("openai", Status(429), "rate limited"),
    ("openai", Status(400, "x/y is not a valid model ID"), "not found"),
    ("openai", Status(400, "The chatCompletion operation does not work with this model"), "rejected"),
    ("openai", Status(422, "Extra inputs are not permitted"), "Extra inputs"),
    ("openai", ProxyPage(502), "(502: Blocked by the proxy)"),
    ("openai", ProxyPage(200), "(200: Blocked by the proxy)"),
]


def wait_it_out():
    ModelPause.objects.update(until=timezone.now())
    Job.objects.filter(run_after__gt=timezone.now()).update(run_after=timezone.now())
    drain(["reflect"])


def statuses():
    return list(Run.objects.order_by("pk").values_list("status", flat=True))


def seconds_left():
    return (ModelPause.objects.get().until - timezone.now()).total_seconds()


def ask(playbook):
    return llm.Conversation("judge", "", playbook=playbook).reply()


@pytest.mark.parametrize(("provider", "block", "cause"), BLOCKS)
def test_a_block_is_tried_by_one_run_at_a_time_fails_no_run_and_ends_by_itself(
    playbook, model, settings, provider, block, cause
):
    settings.FILMROOM_JOB_TRIES = 2
    model.use(provider)
    model.always("reflector", block)
    model.always("check", block)
    for number in range(2):
        report(playbook, f"Task {number}")
    drain(["reflect"])
    assert (len(model.asked("reflector")), cause in llm.why_waiting(playbook)) == (1, True)
    for _ in range(4):
        wait_it_out()
    assert (len(model.asked("reflector")), statuses()) == (5, ["queued"] * 2)
    model.always("reflector", findings())
    wait_it_out()
    assert (statuses(), pauses.shown(), llm.why_waiting(playbook)) == (["reflected"] * 2, [], "")


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_refused_connection_fails_no_run_and_a_restart_tries_the_new_address(
    playbook, model, settings, provider
):
    settings.FILMROOM_JOB_TRIES = 1
    model.use(provider)
    model.always("reflector", findings())
    report(playbook)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        setattr(settings, f"{provider.upper()}_BASE_URL", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        for _ in range(3):
            wait_it_out()
    assert (statuses(), "could not be reached" in llm.why_waiting(playbook)) == (["queued"], True)
    model.use(provider)
    pauses.hasten()
    assert llm.why_waiting(playbook) == ""
    wait_it_out()
    assert (statuses(), pauses.shown()) == (["reflected"], [])


def test_an_outage_is_told_in_words_that_quote_no_run_and_its_calls_are_recorded(playbook, model):
    model.script("reflector", Status(500, "Cannot read: Refund Kim Lee"))
    model.script("check", Status(500, "Cannot read"))
    report(playbook)
    drain(["reflect"])
    assert ModelPause.objects.get().cause.endswith("(500: Cannot read).")
    calls = ModelCall.objects.filter(playbook=playbook).order_by("pk")
    assert [call.role for call in calls] == ["reflector", "check"]


def test_the_wait_doubles_up_to_five_minutes_and_a_restart_cuts_it_short(playbook, model):
    model.always("reflector", Status(401))
    report(playbook)
    waits = []
    for _ in range(7):
        wait_it_out()
        pause = ModelPause.objects.get()
        waits.append(seconds_left())
    assert waits == pytest.approx([10, 20, 40, 80, 160, 300, 300], abs=4)
    pauses.hasten()
    assert (llm.why_waiting(playbook), pauses.shown()) == ("", [pause])


@pytest.mark.parametrize(("header", "seconds"), [(900, 900), ("a date", 900), (86_400, 3600)])
def test_retry_after_is_obeyed_for_up_to_an_hour_even_after_a_restart(playbook, model, header, seconds):
    if header == "a date":
        header = format_datetime(timezone.now() + timedelta(seconds=seconds), usegmt=True)
    model.script("judge", Status(429, retry_after=header))
    with pytest.raises(llm.Paused):
        ask(playbook)
    pauses.hasten()
    assert seconds_left() == pytest.approx(seconds, abs=30)


def test_a_pause_holds_for_every_playbook_and_role_but_no_other_model(playbook, model):
    other = catalog.ensure_playbook("other", ADMIN)
    model.script("reflector", Status(401))
    report(playbook)
    drain(["reflect"])
    with pytest.raises(llm.Paused, match="API key"):
        ask(other)
    catalog.configure(other, ADMIN, models={"judge": "anthropic:another"})
    model.script("judge", "Hello.")
    assert (ask(other).text, len(model.requests), len(pauses.shown())) == ("Hello.", 2, 1)


def test_one_call_tries_the_model_while_the_others_wait(playbook):
    ModelPause.objects.create(model="m", cause="Down.", refusals=1, until=timezone.now())
    with pauses.guard("m", pytest.fail), pytest.raises(llm.Paused), pauses.guard("m", pytest.fail):
        pass
    assert not ModelPause.objects.exists()


def test_a_call_from_before_the_pause_does_not_end_it(db):
    with pauses.guard("m", pytest.fail):
        pauses.begin("m", llm.PermanentFailure("No credit."))
    assert ModelPause.objects.exists()


@pytest.mark.parametrize("answer", [Status(400, "unknown field"), Status(500)])
@pytest.mark.parametrize("pauses_left", [0, 1])
def test_a_try_that_fails_otherwise_ends_the_pause_only_if_the_model_answers_others(
    playbook, model, answer, pauses_left
):
    model.script("reflector", Status(401), answer)
    model.always("check", answer if pauses_left else "OK")
    report(playbook)
    wait_it_out()
    wait_it_out()
    assert (len(model.asked("reflector")), ModelPause.objects.count()) == (2, pauses_left)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (ProxyPage(403), "Blocked by the proxy"),
        (Status(500, "Cannot parse"), "Cannot parse"),
        (Status(400, "Invalid character"), "Invalid character"),
        (Silence(0), "reached"),
    ],
)
def test_traces_that_upset_a_firewall_or_server_fail_alone(playbook, model, settings, answer, cause):
    settings.FILMROOM_JOB_TRIES = 2
    model.always("reflector", lambda asked: answer if "DROP" in asked.user else findings())
    model.always("check", "OK")
    for task in ("DROP one", "DROP two", "DROP three", "Say hello"):
        report(playbook, task)
    for _ in range(2):
        wait_it_out()
        assert pauses.shown() == []
    assert statuses() == ["failed"] * 3 + ["reflected"]
    assert cause in Run.objects.order_by("pk")[0].error


@pytest.mark.parametrize(
    ("is_rejected", "words"),
    [
        (lambda asked: "response_format" in asked.body, "This response_format type is unavailable"),
        (lambda asked: asked.system, "Developer instruction is not enabled"),
        (lambda asked: asked.body["max_tokens"] > 500, "max_tokens must be at most 500"),
    ],
)
def test_an_option_that_the_model_rejects_costs_two_calls_and_no_run(playbook, model, is_rejected, words):
    model.use("openai")
    for role in ("reflector", "check"):
        model.always(role, lambda asked: Status(400, words) if is_rejected(asked) else "OK")
    for number in range(5):
        report(playbook, f"Refund Kim Lee {number}")
    drain(["reflect"])
    assert ([asked.role for asked in model.requests], statuses()) == (["reflector", "check"], ["queued"] * 5)
    assert f"{words}). Check the model's name, dialect and effort." in llm.why_waiting(playbook)
    assert "Kim Lee" not in json.dumps(model.asked("check")[0].body)


def test_tools_or_a_raised_limit_that_the_model_rejects_pause_nobody(playbook, model):
    def answer(asked):
        return Status(400) if asked.body["max_tokens"] > 8000 or "tools" in asked.body else CutOff()

    model.always("judge", answer)
    model.always("check", answer)
    for tools in ([], [llm.Tool("find", "Finds.", {"type": "object"})]):
        conversation = llm.Conversation("judge", "", playbook=playbook, tools=tools)
        conversation.say("Hello")
        with pytest.raises(llm.PermanentFailure, match="rejected the request"):
            conversation.reply()
    assert (len(model.asked("check")), pauses.shown()) == (2, [])


def test_a_connection_test_starts_no_pause_and_ends_one(playbook, model):
    spec = llm.spec_for(playbook, "reflector")
    model.script("check", Status(401), {"ready": True})
    assert (llm.check_connection(spec, playbook)[0], pauses.shown()) == (False, [])
    pauses.begin(spec, llm.PermanentFailure("No credit."))
    assert (llm.check_connection(spec, playbook)[0], pauses.shown()) == (True, [])


@pytest.mark.parametrize("role", ["grouper", "curator"])
def test_the_later_steps_of_learning_wait_too(playbook, team, model, settings, role):
    settings.FILMROOM_JOB_TRIES = 1
    model.script(role, *[Status(401)] * 3)
    run = team.fail()
    assert (fresh(run).status, len(model.asked(role)), playbook.deltas.count()) == ("reflected", 4, 1)


@pytest.mark.parametrize("role", ["generator", "reflector"])
def test_an_experiment_waits_and_goes_on(playbook, desk, model, run_jobs, settings, role):
    settings.FILMROOM_JOB_TRIES = 1
    model.script(role, *[Status(402)] * 8)
    experiment = begin(playbook, desk, batch_size=1)
    drain(["experiment"])
    assert (fresh(experiment).status, "out of credit" in fresh(experiment).error) == ("queued", True)
    run_jobs("experiment")
    assert (fresh(experiment).status, Attempt.objects.exclude(error="", learning_error="").count()) == (
        "done",
        0,
    )


def test_the_screen_waits(playbook, team, model):
    team.set(screen=True)
    model.script("screen", Status(401), Status(401), impression())
    model.always("reflector", findings())
    run = report(fresh(playbook))
    team.learn()
    assert (fresh(run).status, len(model.asked("screen"))) == ("reflected", 3)


def test_repeats_that_came_during_a_pause_are_judged_after_it(playbook, model, run_jobs):
    pauses.begin(llm.spec_for(playbook, "judge"), llm.PermanentFailure("No credit."))
    model.always("judge", always("same"))
    for text in ("Look up the order before issuing a refund.", "Before refunding, look up the order."):
        propose(playbook, text, runs=[report(playbook, reflect=False)])
    refine, upkeep = jobs.enqueue("refine", playbook), jobs.enqueue("upkeep", playbook)
    drain(["refine", "upkeep"])
    assert (fresh(refine).status, fresh(upkeep).status, model.requests) == ("queued", "done", [])
    run_jobs("refine")
    assert playbook.deltas.pending().count() == 1
