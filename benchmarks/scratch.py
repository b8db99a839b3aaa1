"""A throwaway Filmroom for these benchmarks."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import django


@contextmanager
def scratch_site() -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="filmroom-benchmark-") as home:
        for name in ("DATABASE_URL", "REDIS_URL"):
            os.environ.pop(name, None)
        os.environ.update(
            FILMROOM_HOME=home, FILMROOM_UNSAFE_NO_FSYNC="1", DJANGO_SETTINGS_MODULE="filmroom.settings"
        )
        django.setup()
        from django.core.management import call_command

        from filmroom.runtime.leases import servers

        with servers():
            call_command("migrate", verbosity=0)
            yield
