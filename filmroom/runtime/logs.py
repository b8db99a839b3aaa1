"""One log format for Django, Celery and gunicorn."""

import json
import logging
from datetime import UTC, datetime
from typing import Any


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
        }
        if status := getattr(record, "status_code", None):
            line["status"] = status
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def configuration(style: str, level: str) -> dict[str, Any]:
    # These report every task or request at INFO; the sweep alone would write 50,000 lines a day.
    chatty = ["celery.app.trace", "celery.beat", "celery.worker.strategy", "httpx", "httpx2"]
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "json": {"()": JsonFormatter},
            "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        },
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": style}},
        "root": {"handlers": ["stderr"], "level": level},
        "loggers": {
            "django": {"handlers": [], "level": level},
            "gunicorn.error": {"handlers": [], "level": level, "propagate": True},
            "waitress.queue": {"level": "ERROR"},  # It warns of every request that waits for a thread.
            "gunicorn.access": {"handlers": [], "level": "WARNING", "propagate": False},
            **{name: {"level": "DEBUG" if level == "DEBUG" else "WARNING"} for name in chatty},
        },
    }
