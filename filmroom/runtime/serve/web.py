"""The production web server: gunicorn, with a few processes of several threads each."""

import gc
import logging
import signal
import socket
import time
from typing import Any

from filmroom.runtime.errors import SetupError
from filmroom.runtime.processes import die_with
from filmroom.runtime.serve.memory import shrink_when_idle

logger = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    """Claim the port before anything slow happens. Connections queue on it while gunicorn (re)starts."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + 1  # A server that was just killed may not have let go yet.
    while True:
        try:
            return socket.create_server((host, port), family=family, backlog=2048)
        except OSError as error:
            if time.monotonic() > deadline:
                cause = str(error.strerror).partition(" (while")[0]
                raise SetupError(
                    f"Cannot listen on {host} port {port}: {cause}. Choose another with --port or --host."
                ) from error
            time.sleep(0.1)


def _load_model() -> None:
    from playbooks.text import embeddings

    try:
        embeddings.load()
    except Exception:  # Whatever the hub or the runtime raised, most pages work without the model.
        logger.exception("The embedding model did not load")


def _after_fork(worker: Any) -> None:
    from django.db import connection

    from agents.gate.contexts import warm

    die_with(worker.ppid, signal.SIGKILL)
    shrink_when_idle()
    try:
        warm()
    except Exception:  # Such as a database that is down. The process must start all the same.
        logger.exception("Large playbooks were not loaded ahead of their first request")
    connection.close()


def run(descriptor: int) -> None:
    from django.conf import settings
    from django.urls import get_resolver
    from gunicorn.app.base import BaseApplication

    from filmroom.wsgi import application

    logging.captureWarnings(True)  # Or they would be stray lines among the JSON.
    # Every view and the model are loaded before the fork, so that the processes share that memory.
    get_resolver().check()
    _load_model()  # It runs on the caller's thread, so it has no pool for a fork to lose.
    gc.freeze()  # The collector would otherwise write to those objects, and stall requests walking them.
    options = {
        "bind": f"fd://{descriptor}",
        "worker_class": "filmroom.runtime.serve.connections.WebProcess",
        "workers": settings.FILMROOM_WEB_PROCESSES,
        "timeout": 120,
        "graceful_timeout": 20,
        "control_socket_disable": True,
        "logconfig_dict": settings.LOGGING,
        "post_worker_init": _after_fork,
    }

    class Server(BaseApplication):
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return application

    Server().run()
