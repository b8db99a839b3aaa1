import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from filmroom.cli import main
from filmroom.runtime.programs import program
from tests.fixtures.site import eventually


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


def test_a_database_that_stores_nothing_is_a_fault(db):
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL transaction_read_only = on")
    result = CliRunner().invoke(main, ["doctor"])
    assert (result.exit_code, "Its disk may be full" in result.stdout) == (1, True), result.output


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


@pytest.mark.slow
@pytest.mark.parametrize("database", [0, 1])
def test_a_redis_cluster_is_named_as_unsupported(db, settings, monkeypatch, database):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        port, bus = one.getsockname()[1], other.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        options = f"--cluster-enabled yes --bind 127.0.0.1 --port {port} --cluster-port {bus} --unixsocket s"
        with subprocess.Popen([program("valkey-server"), *options.split()], cwd=folder) as server:
            try:
                eventually(Path(folder, "s").exists)
                settings.REDIS_URL = f"unix://{folder}/s?db={database}"
                monkeypatch.setenv("REDIS_URL", settings.REDIS_URL)
                result = CliRunner().invoke(main, ["doctor"])
            finally:
                server.kill()
    assert (result.exit_code, "Redis Cluster" in result.stdout) == (1, True), result.stdout


@pytest.mark.parametrize("theirs", ["", "filmroom.internal"])
def test_compose_answers_to_the_name_of_its_web_service(db, client, settings, theirs):
    services = yaml.safe_load((settings.BASE_DIR / "compose.yaml").read_text())["services"]
    [name] = [name for name, service in services.items() if "ports" in service]
    hosts = services[name]["environment"]["FILMROOM_ALLOWED_HOSTS"]
    settings.ALLOWED_HOSTS = hosts.replace("${FILMROOM_ALLOWED_HOSTS:-}", theirs).split(",")
    for host, status in ((name, 200), (theirs or name, 200), ("stranger", 400)):
        assert client.get("/login/", headers={"Host": f"{host}:8000"}).status_code == status
