"""The Celery application. Importing it makes it the one that `shared_task` publishes through."""

import os
from typing import Any

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "filmroom.settings")

app = Celery("filmroom")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(["agents"])
app.set_default()  # The "current" application is per thread, and requests run in many.


@signals.setup_logging.connect
def keep_djangos_logging(**_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver."""
