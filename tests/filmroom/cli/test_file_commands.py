"""The commands that read and write files, run in this process."""

import json
import re
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from agents.learning import estimates
from agents.models import ModelCall
from filmroom.cli import ingest, main
from filmroom.runtime import database
from playbooks import catalog
from playbooks.actors import OPERATOR
from playbooks.models import Playbook, Run, Transcript
from playbooks.review import similarity
from playbooks.runs.feedback import give_feedback
from tests.fixtures.playbooks import report


@pytest.fixture
def run(db, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, against the test's database."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(database, "migrated", nullcontext)
    monkeypatch.setattr(similarity, "embed_missing", lambda *args: 0)

    def invoke(line, *more, code=0, typed=None):
        result = CliRunner().invoke(main, [*line.split(), *map(str, more)], typed, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture
def traces(tmp_path):
    """24 runs, of which 8 failed."""
    runs = (
        {"id": f"r{n}", "messages": [{"role": "user", "content": "Hi"}], "outcome": n % 3 > 0}
        for n in range(24)
    )
    path = tmp_path / "a.jsonl"
    path.write_text("".join(json.dumps(each) + "\n" for each in runs))
    return path


def queued():
    return Run.objects.filter(status="queued").count()


def test_ingest_prints_the_estimate_and_reflects_on_all_without_asking(run, traces):
    first = run("ingest bot a.jsonl")
    assert first.stdout == "24 runs stored.\nQueued 24 runs for reflection.\n"
    assert re.search(r"Estimate for --reflect all: 24 runs, about [\d,]+ tokens, \$\d", first.stderr)
    assert run("ingest bot a.jsonl").stdout == "0 runs stored, 24 stored already.\n"


def test_ingest_says_what_the_screen_and_the_allowance_will_do(run, traces):
    catalog.create_playbook("bot", OPERATOR, screen=True, reflect_on="flagged", reflections_per_day=5)
    told = run("ingest bot a.jsonl")
    assert told.stdout == "24 runs stored.\nQueued 24 runs for the screen.\n"
    assert "The screen reads up to 24 runs. Up to 5 are reflected on" in told.stderr


def test_reflection_can_be_bought_step_by_step(run, traces):
    assert "--reflect failures: 8 runs" in run("ingest bot . --no-reflect").stderr
    for flags, count in [
        ("", 0),
        ("--sample 3", 3),
        ("--sample 3", 3),
        ("--sample 5", 5),
        ("--reflect all", 24),
    ]:
        run(f"ingest bot a.jsonl {flags}")
        assert queued() == count
    assert set(Run.objects.values_list("version", flat=True)) == {2}
    assert "disagree" in run("ingest bot a.jsonl --sample 3 --no-reflect", code=1).stderr


def test_on_a_terminal_a_large_import_asks(run, traces, monkeypatch):
    monkeypatch.setattr(ingest, "_on_a_terminal", lambda: True)
    run("ingest bot a.jsonl", typed="failures\n")
    assert list(Run.objects.filter(status="queued").values_list("success", flat=True)) == [False] * 8


def test_the_limit_spans_files_and_the_playbooks_setting_is_obeyed(run, traces, playbook):
    Playbook.objects.update(reflect=False)
    assert run("ingest support - a.jsonl --limit 3", typed=traces.read_text()).stdout == "3 runs stored.\n"
    assert queued() == 0


def test_bad_lines_are_reported_and_only_a_whole_bad_file_fails(run, traces, tmp_path):
    traces.write_text(traces.read_text() + "{oops\n")
    (tmp_path / "b.json").write_text('{"a": 1}')
    assert "Known formats" in run("ingest bot b.json", code=1).stderr
    assert "No such file" in run("ingest bot gone.json", code=1).stderr
    assert not Playbook.objects.exists()
    assert "24 runs stored, 1 refused" in run("ingest bot b.json a.jsonl", code=1).stdout
    assert "a.jsonl, line 25: Not valid JSON" in run("ingest bot a.jsonl").stderr
    run("ingest bot a.jsonl --strict", code=1)


def test_outcomes_come_from_a_spreadsheet_once(run, traces, tmp_path):
    run("ingest bot a.jsonl --no-reflect")
    (tmp_path / "o.csv").write_text("Graded\nRun;Passed;Note\nr0;yes;Fine\nr1;no;Rude\nr99;no;\n", "utf-16")
    result = run("outcomes bot o.csv --reflect failures")
    assert result.stdout == "2 outcomes set, 1 refused.\nQueued 1 run for reflection.\n"
    assert "line 5: bot has no run 'r99'" in result.stderr
    assert Run.objects.get(status="queued").feedback == "Rude"
    assert run("ingest bot o.csv").stdout == "0 outcomes set, 2 set already, 1 refused.\n"
    judged = Run.objects.get(feedback="Rude")
    give_feedback(judged, True, "Firm, but right.", "", OPERATOR)
    said = run("ingest bot o.csv").stdout
    assert said == "0 outcomes set, 1 set already, 1 left as a person judged it, 1 refused.\n"
    judged.refresh_from_db()
    assert (judged.success, judged.source, judged.feedback) == (True, "human", "Firm, but right.")


def test_the_estimate_follows_the_runs_length_and_the_playbooks_own_calls(playbook, settings):
    settings.FILMROOM_PRICES = {"claude-sonnet-5-5": {"input": 1, "output": 10}}
    short, huge = report(playbook).pk, report(playbook, reply="word " * 40_000).pk
    assert 7_400 < estimates.estimate(playbook, [short]).tokens < 7_500
    call = {
        "playbook": playbook,
        "model": "anthropic:claude-sonnet-5-5",
        "input_tokens": 1000,
        "output_tokens": 100,
    }
    ModelCall.objects.bulk_create(ModelCall(role=role, **call) for role in ["reflector", "curator"] * 5)
    found = estimates.estimate(playbook, [huge])
    assert (found.tokens, found.dollars) == (51_200, pytest.approx(0.053))


def test_skills_go_out_and_come_back_as_folders_sparing_the_teams_own(run, tmp_path):
    (tmp_path / "AGENTS.md").write_text("# Refunds\n\n- Check the order.\n  - Twice.\n")
    run("import one AGENTS.md --approve")
    assert "--out FOLDER" in run("export one --format skills", code=1).stderr
    for _ in range(2):
        assert run("export one --format skills --out skills").stdout == "Wrote 1 skill to skills.\n"
    run("import two skills --approve")
    assert run("export two").stdout == run("export one").stdout
    (tmp_path / "skills/refunds/SKILL.md").write_text("Ours.")
    assert "did not write it" in run("export one --format skills --out skills", code=1).stderr
    assert (tmp_path / "skills/refunds/SKILL.md").read_text() == "Ours."


def test_an_archive_moves_a_playbook(run, tmp_path):
    for text in ("First", "Second"):
        (tmp_path / "a.txt").write_text(f"## RULES\n[str-1] helpful=3 harmful=1 :: {text}.\n")
        run("import one a.txt --approve")
    run("export one --format json --out one.json")
    assert "restored whole, with 2 releases" in run("import two one.json --approve").stdout
    assert "helpful=3 harmful=1 :: First." in run("export two --release 1").stdout


# The public files, against the counts in their README.
PLAYBOOKS = {
    "ace/appworld_initial.txt": (8, 8),
    "ace/appworld_offline_trained.txt": (318, 8),
    "ace/appworld_multiline.txt": (47, 8),
    "ace/formula_window2.txt": (28, 7),
    "ace/formula_window5.txt": (92, 7),
    "ace/factory_ceo.md": (10, 3),
    "kayba/customer_service.json": (6, 6),
    "kayba/grocery.json": (9, 6),
    "kayba/legacy_bullets.json": (3, 1),
    "kayba/empty.json": (0, 0),
    "kayba/schema_v1_with_status.json": (7, None),
    "kayba/schema_v2.json": (7, None),
    "markdown/kayba_AGENTS.md": (None, 12),
    "markdown/kayba_CLAUDE.md": (None, 12),
    "markdown/factory_CLAUDE.md": (None, 21),
    "markdown/nemo_AGENTS.md": (None, 6),
    "markdown/airline_policy.md": (None, 9),
    "markdown/agentevals_eval_SKILL.md": (1, None),
    "markdown/agentevals_inspect_SKILL.md": (1, None),
}
# Runs, successes, tool calls.
TRACES = {
    "tau-bench_gpt-4o-airline.json.gz": (200, 84, 1164),
    "tau2_gpt-4.1_airline.json.gz": (20, 10, 148),
    "tau2_toolorchestra_airline.json.gz": (50, 28, 581),
    "langfuse/claude-agent-2025-12-22.json": (1, 0, 2),
    "langfuse/openai-agents-2025-09-30.json": (1, 0, 1),
    "langfuse/langgraph-python-2025-08-22.json": (1, 0, 1),
    "langfuse/google-adk-2025-08-28.json": (1, 0, 1),
    "langfuse/microsoft-agent-2025-12-17.json": (1, 0, 1),
    "otel/tempo_export.json": (1, 0, 1),
    "otel/rag_earnings_agent.json": (1, 0, 0),
    "otel/jaeger_helm.json": (1, 0, 1),
    "claude-code/representative_messages.jsonl": (1, 0, 2),
    "claude-code/edge_cases.jsonl": (1, 0, 3),
    "claude-code/todowrite_examples.jsonl": (1, 0, 3),
}


@pytest.mark.parametrize("name", PLAYBOOKS)
def test_a_public_playbook_gives_its_counts_and_then_nothing_new(run, shared_data, name):
    path, (entries, sections) = shared_data / "playbooks" / name, PLAYBOOKS[name]
    run("import bot --approve", path)
    playbook = Playbook.objects.get()
    assert entries in (None, playbook.entry_count) and sections in (None, len(playbook.sections))
    if entries is None:  # Markdown has no one true count of entries, but no word may be lost.
        kept = run("export bot --format markdown").stdout
        source = re.sub(r"\A<!--.*?-->", "", path.read_text(), flags=re.DOTALL)  # A licence.
        assert set(re.findall(r"\w+", source)) <= set(re.findall(r"\w+", kept))
    run("import bot", path)
    assert not playbook.deltas.pending().exists()


@pytest.mark.parametrize("name", TRACES)
@pytest.mark.slow
def test_a_public_trace_file_gives_its_counts_and_then_nothing_new(run, shared_data, name):
    path = shared_data / "traces" / name
    run("ingest bot --no-reflect", path)
    messages = [message for row in Transcript.objects.all() for message in row.messages]
    calls = [call["function"]["name"] for message in messages for call in message.get("tool_calls", [])]
    assert (Run.objects.count(), Run.objects.filter(success=True).count(), len(calls)) == TRACES[name]
    assert not Run.objects.filter(task="").exists()
    if not name.startswith("claude-code"):  # Those fixtures leave some calls unanswered.
        assert [message["name"] for message in messages if message["role"] == "tool"] == calls
    assert run("ingest bot --no-reflect --limit 5", path).stdout.startswith("0 runs stored")


def test_files_of_one_name_are_told_apart_by_their_place_in_the_repository(run, tmp_path):
    def write(path, tool):
        (file := tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# Tests\n- Run all the tests with {tool}.")
        return file

    for checkout in ("one", "two"):
        (tmp_path / checkout / "shop/.git").mkdir(parents=True)
    run("import support --approve", write("one/shop/api/CLAUDE.md", "pytest"))
    other = run("import support --approve", write("one/shop/web/CLAUDE.md", "vitest"))
    assert "1 to add" in other.stdout and "later version of: shop/api/CLAUDE.md" in other.stderr
    assert "1 to revise" in run("import support --approve", write("two/shop/api/CLAUDE.md", "tox")).stdout
    moved = write("moved.md", "nox")
    assert "1 to revise" in run("import support --source shop/api/CLAUDE.md", moved).stdout


def test_an_import_can_pin(run, playbook, tmp_path):
    (tmp_path / "policy.md").write_text("- Greet by name.")
    run("import support policy.md --approve --pin")
    assert playbook.entries.get().current.pinned
