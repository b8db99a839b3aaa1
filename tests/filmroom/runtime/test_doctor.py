from click.testing import CliRunner
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from filmroom.cli import main


def test_an_unfinished_installation_gets_advice_and_passes(db):
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 0, result.output
    for advice in ("user create", "ANTHROPIC_API_KEY", "filmroom worker"):
        assert advice in result.stdout


def test_a_role_that_may_not_enable_pg_trgm_is_told_who_can(db):
    with connection.cursor() as cursor:
        cursor.execute("CREATE ROLE guest IN ROLE pg_read_all_data; SET LOCAL ROLE guest")
        assert CliRunner().invoke(main, ["doctor"]).exit_code == 0
        cursor.execute("RESET ROLE; DROP EXTENSION pg_trgm CASCADE; SET LOCAL ROLE guest")
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 1
    assert "CREATE EXTENSION pg_trgm" in result.stdout


def test_each_fault_is_named_with_its_cure(db, settings, monkeypatch, tmp_path):
    settings.REDIS_URL = f"unix://{tmp_path}/gone"
    monkeypatch.setenv("REDIS_URL", settings.REDIS_URL)
    settings.FILMROOM_EMBEDDING_MODEL = str(tmp_path)
    MigrationRecorder(connection).record_applied("playbooks", "9999_future")

    result = CliRunner().invoke(main, ["doctor"])

    assert result.exit_code == 1
    faults = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("fault")]
    assert faults == ["Schema", "Valkey", "Embeddings"]
    for cure in ("Upgrade", "Check REDIS_URL", "FILMROOM_EMBEDDING_MODEL"):
        assert cure in result.stdout
