"""Gives each test session its own throwaway home and servers. Shared fixtures live in tests/fixtures/."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import django
import pytest
from django.conf import settings
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from filmroom.runtime.leases import servers

TESTS = Path(__file__).parent
DEVELOPERS_ENVIRONMENT = dict(os.environ)


def isolate_environment():
    """No test may reach the developer's database or spend their model keys."""
    theirs = ("FILMROOM_", "ANTHROPIC_", "OPENAI_", "TYPESAFE_", "CELERY_", "DATABASE_URL", "REDIS_URL")
    theirs += ("AWS_", "GOOGLE_", "CLOUD_ML_")
    for name in list(os.environ):
        if name.startswith(theirs) and name not in ("FILMROOM_CACHE", "FILMROOM_REQUIRE_BROWSER"):
            del os.environ[name]
    home = tempfile.mkdtemp(prefix="filmroom-test-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    os.environ.update(
        FILMROOM_HOME=home,
        FILMROOM_UNSAFE_NO_FSYNC="1",
        AWS_EC2_METADATA_DISABLED="true",
        DJANGO_SETTINGS_MODULE="filmroom.settings",
        DJANGO_ALLOW_ASYNC_UNSAFE="1",  # Playwright keeps an event loop running in the test's thread.
    )


isolate_environment()
settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
django.setup()  # Before the fixture modules load, since they import models.

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.fixtures")  # They import one another before pytest does.
pytest_plugins = [f"tests.fixtures.{path.stem}" for path in sorted(TESTS.glob("fixtures/[!_]*.py"))]


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if {"browser", "make_site", "client_site"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def developers_environment(request):
    """The variables from before `isolate_environment`, keys included. Only `-m live` gets them."""
    if request.config.option.markexpr.strip() != "live":
        pytest.skip("It spends money, so it runs only under `-m live`.")
    return DEVELOPERS_ENVIRONMENT


@pytest.fixture(scope="session")
def embedded_servers():
    """PostgreSQL and Valkey. No worker listens, so wake-ups just lie in the queue."""
    with servers():
        yield


@pytest.fixture(scope="session")
def django_db_modify_db_settings(embedded_servers):
    """pytest-django asks for this just before it creates the test database."""


@pytest.fixture(scope="session")
def shared_data():
    folder = TESTS.parent.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("The public data sets are not in ../shared/data, beside the checkout.")
    return folder
