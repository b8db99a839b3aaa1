"""`ingest` and `doctor` speak of the worker's settings, whatever their own shell has."""

import pytest
from click.testing import CliRunner
from django.db.models import F
from django.test import override_settings

from agents.jobs import reports
from agents.jobs.worker import drain
from agents.models import WorkerReport
from filmroom.cli import main
from tests.fixtures.model import Status
from tests.fixtures.playbooks import report
from tests.fixtures.site import eventually

pytestmark = pytest.mark.django_db
RUN = '{"task": "Refund order 7", "messages": [{"role": "user", "content": "Refund order 7"}]}'
UNPRICED = {"FILMROOM_MODEL": "openai:mine", "OPENAI_API_KEY": "theirs", "FILMROOM_DAILY_CAP": 5}


def start_worker(**settings):
    with override_settings(**settings):
        reports.publish()


def said(*command):
    return CliRunner().invoke(main, command, input=RUN).output


def test_a_shell_without_a_key_is_told_that_the_worker_spends(settings):
    start_worker(**UNPRICED)
    for output in (said("doctor"), said("ingest", "shop", "-")):
        assert "cap does nothing for openai:mine" in output
        assert ("They wait" in output, "No model is configured" in output) == (False, False)
    assert (settings.FILMROOM_MODEL, settings.OPENAI_API_KEY) == ("", "")


def test_a_shell_with_a_key_is_told_that_the_worker_has_none(settings):
    start_worker()
    settings.ANTHROPIC_API_KEY = "mine"
    output = said("doctor")
    assert "with the worker's settings" in output
    assert "differs from the worker in ANTHROPIC_API_KEY" in output
    assert "They wait. The worker says: No model is configured" in said("ingest", "shop", "-")


def test_a_worker_that_has_fallen_silent_is_not_quoted():
    start_worker(**UNPRICED)
    WorkerReport.objects.update(seen_at=F("seen_at") - 2 * reports.GONE_AFTER)
    assert "no worker is running" in said("ingest", "shop", "-")


def test_doctor_names_a_pause_and_workers_that_differ(playbook, model):
    start_worker(FILMROOM_DAILY_CAP=5)
    WorkerReport.objects.update(name="another")
    start_worker()
    model.script("reflector", Status(402))
    report(playbook)
    drain(["reflect"])
    output = said("doctor")
    assert ("Paused: The account" in output, "another differ in FILMROOM_DAILY_CAP" in output) == (True, True)


def test_a_report_holds_no_secret():
    start_worker(ANTHROPIC_API_KEY="hush", OPENAI_BASE_URL="https://me:hush@models.test/hush?key=hush")
    stored = WorkerReport.objects.get().settings
    assert ("hush" in str(stored), stored["OPENAI_BASE_URL"]) == (False, "https://models.test/")


def test_a_real_worker_reports_and_the_start_warns_of_a_cap_without_a_price(make_site, model):
    site = make_site(**model.env("openai"), FILMROOM_DAILY_CAP="5").serve()
    assert "Warning: The daily spending cap does nothing for openai:stand-in" in site.server.output
    eventually(lambda: "cap does nothing" in site.log("worker"))
    site.env = {name: value for name, value in site.env.items() if name not in model.env()}
    eventually(lambda: "openai:stand-in (the worker's settings" in site.run("doctor").stdout)
