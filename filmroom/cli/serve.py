"""Commands that run until they are stopped."""

import click

from filmroom.runtime import places
from filmroom.runtime.processes import say
from filmroom.runtime.serve import supervisor
from filmroom.runtime.serve import web as web_server
from filmroom.runtime.serve import worker as celery_worker

host_option = click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
port_option = click.option(
    "--port", default=8000, show_default=True, type=click.IntRange(0, 65535), help="0 picks a free one."
)


def _announce(address: str, admin_path: str | None) -> None:
    click.echo(f"Filmroom is running at {address}")
    if admin_path:
        click.echo(f"Create the first admin (this link works once): {address}{admin_path}")


@click.command()
@host_option
@port_option
@click.option("--demo", is_flag=True, help="Load a sample playbook with something to review.")
def serve(host: str, port: int, demo: bool) -> None:
    """Start PostgreSQL, Valkey, the worker and the web server. Ctrl-C stops them all.

    With DATABASE_URL or REDIS_URL set, that server is used in place of the embedded one.
    """
    say(f"Starting Filmroom. Data and logs are in {places.home()}")
    supervisor.serve(host, port, demo, _announce)


@click.command()
@host_option
@port_option
def web(host: str, port: int) -> None:
    """Run only a web server, logging to standard error.

    Give every web server the same DATABASE_URL, REDIS_URL and FILMROOM_SECRET_KEY.
    """
    from django.db import connection

    from filmroom.runtime.database import migrated

    listener = web_server.listen(host, port)
    address = supervisor.address_of(listener, host)
    with migrated():
        from filmroom.accounts.invitations import first_admin_path

        _announce(address, first_admin_path())
        connection.close()  # The forked processes must not share it.
        web_server.run(listener.detach())


@click.command()
def worker() -> None:
    """Run only a worker and its schedule, logging to standard error. Any number may run."""
    from filmroom.runtime.database import migrated

    with migrated():
        celery_worker.run()
