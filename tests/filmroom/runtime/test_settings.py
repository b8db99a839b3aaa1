import json
import logging
import subprocess
import sys
from pathlib import Path

import pytest
from django.db import OperationalError, connection

from filmroom.runtime import addresses, logs, places
from filmroom.runtime.errors import SetupError

MANAGE = Path(__file__).parents[3] / "manage.py"


def test_help_touches_nothing(make_site):
    site = make_site()
    assert "serve" in site.run("--help").stdout
    assert "--demo" in site.run("serve", "--help").stdout
    assert not site.home.exists()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FILMROOM_URL", "filmroom.example.com"),
        ("FILMROOM_WEB_THREADS", "many"),
        ("FILMROOM_HOME", "/dev/null/home"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(make_site, name, value):
    done = make_site(**{name: value}).run("migrate", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert name in line


@pytest.mark.parametrize("url", ["sqlite:///db", "postgresql://me:hunter2@db:port/db", "localhost:6379"])
@pytest.mark.parametrize("read", [addresses.django_database, addresses.celery_broker])
def test_a_malformed_address_is_refused_without_being_repeated(read, url):
    with pytest.raises(SetupError, match="_URL must look like") as refusal:
        read(url)
    assert "hunter2" not in str(refusal.value)


def test_addresses_keep_their_passwords_and_options():
    found = addresses.django_database("postgres://me:p%40ss+w@db:6432/film?sslmode=require")
    assert (found["PASSWORD"], found["PORT"], found["OPTIONS"]["sslmode"]) == ("p@ss+w", "6432", "require")
    assert addresses.celery_broker("rediss://cache/1") == "rediss://cache/1?ssl_cert_reqs=required"
    assert addresses.celery_broker("unix:///run/r?db=2") == "redis+socket:///run/r?virtual_host=2"


def test_an_unreachable_database_is_one_line_without_its_password(make_site, tmp_path):
    site = make_site(DATABASE_URL=f"postgresql://me:hunter2@/db?host={tmp_path}")
    done = site.run("serve", "--port", 0, check=False)
    _starting, line = done.stderr.splitlines()
    assert done.returncode == 1
    assert "The database failed" in line
    assert "hunter2" not in line


@pytest.mark.slow
def test_the_deployment_check_is_clean_behind_tls(embedded_servers, monkeypatch):
    monkeypatch.setenv("FILMROOM_URL", "https://filmroom.example.com")
    monkeypatch.delenv("DJANGO_ALLOW_ASYNC_UNSAFE")
    command = [sys.executable, MANAGE, "check", "--deploy", "--fail-level", "WARNING"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_secret_key_is_private_and_lasts(tmp_path, monkeypatch):
    monkeypatch.setenv("FILMROOM_HOME", str(tmp_path))
    assert places.secret_key() == places.secret_key()
    assert (tmp_path / "secret_key").stat().st_mode & 0o077 == 0


@pytest.mark.django_db
def test_health_follows_the_database_under_any_host_name(client, settings):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get("/healthz", HTTP_HOST="balancer.invalid").status_code == 200

    def lost(*_):
        raise OperationalError

    with connection.execute_wrapper(lost):
        assert client.get("/healthz").status_code == 503


def test_a_json_log_record_is_one_line():
    error = ValueError("two\nlines")
    record = logging.makeLogRecord({"msg": 'a "%s"', "args": ("\n",), "exc_info": (ValueError, error, None)})
    (line,) = logs.JsonFormatter().format(record).splitlines()
    assert json.loads(line)["message"] == 'a "\n"'
    assert json.loads(line)["exception"] == "ValueError: two\nlines"
