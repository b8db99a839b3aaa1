"""Look over an installation. Each finding says what is wrong and how to mend it."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Literal, NamedTuple

import redis
from django.conf import settings
from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader

from agents import llm, probes
from agents.jobs import reports
from agents.llm import pauses, spending
from filmroom.accounts.people import admins
from filmroom.runtime import places
from filmroom.runtime.database import pending_migrations
from filmroom.runtime.embedded import POSTGRES, VALKEY, Server
from filmroom.runtime.errors import SetupError
from filmroom.runtime.health import try_writing
from filmroom.runtime.leases import servers
from playbooks.models import Job, Run
from playbooks.text import embeddings

LOW_DISK_BYTES = 1e9


class Finding(NamedTuple):
    level: Literal["ok", "warning", "fault"]  # A warning leaves Filmroom usable.
    subject: str
    text: str
    cure: str = ""


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def _kind(server: Server) -> str:
    return "embedded" if server.is_embedded() else f"from {server.variable}"


def _disk() -> Iterator[Finding]:
    free = shutil.disk_usage(places.in_home()).free
    text = f"{places.home()}, {free / 1e9:.1f} GB free"
    if free < LOW_DISK_BYTES:
        yield Finding("warning", "Home", text, "Free some space; its backups folder may hold old copies.")
    else:
        yield Finding("ok", "Home", text)


def _postgres() -> Iterator[Finding]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting('server_version'), current_setting('server_encoding')")
        version, encoding = cursor.fetchone()
        yield Finding("ok", "PostgreSQL", f"{version}, {_kind(POSTGRES)}")
        if failure := try_writing():
            yield Finding("fault", "PostgreSQL", failure, "Free some space on its disk, or enlarge it.")

        recreate = "Back up, create a database with ENCODING UTF8 and a UTF-8 LOCALE, and restore into it."
        if encoding != "UTF8":
            yield Finding("fault", "PostgreSQL", f"The database's encoding is {encoding}.", recreate)
        else:
            cursor.execute("SELECT upper('é') = 'É'")
            if not cursor.fetchone()[0]:
                yield Finding("warning", "PostgreSQL", "Search ignores case in ASCII only.", recreate)

        cursor.execute(
            "SELECT name, coalesce(installed_version, default_version) FROM pg_available_extensions"
        )
        versions = dict(cursor.fetchall())
        cursor.execute("SELECT to_regtype('vector') IS NULL AND current_setting('is_superuser') = 'off'")
        if cursor.fetchone()[0] and "vector" in versions:
            text = "pgvector is not enabled in this database, and that may take a superuser."
            yield Finding("warning", "PostgreSQL", text, "Have one run CREATE EXTENSION vector in it.")
        cursor.execute(
            "SELECT NOT has_database_privilege(current_database(), 'CREATE')"
            " AND NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_trgm')"
        )
        if cursor.fetchone()[0] and "pg_trgm" in versions:
            text = "pg_trgm is not enabled in this database, and Filmroom's role may not enable it."
            yield Finding("fault", "PostgreSQL", text, "Have its owner run CREATE EXTENSION pg_trgm in it.")
    for name, package in (("vector", "pgvector"), ("pg_trgm", "PostgreSQL's contrib package")):
        if name not in versions:
            yield Finding("fault", "PostgreSQL", f"It lacks the extension {name}.", f"Install {package}.")
    if "vector" in versions and [int(part) for part in versions["vector"].split(".")[:2]] < [0, 8]:
        cure = "Install 0.8 or later, then run ALTER EXTENSION vector UPDATE."
        yield Finding("fault", "PostgreSQL", f"pgvector {versions['vector']} is too old.", cure)


def _schema() -> Iterator[Finding]:
    loader = MigrationLoader(connection)
    if unknown := sorted(set(loader.applied_migrations) - set(loader.graph.nodes)):
        text = f"A newer Filmroom has migrated this database ({'.'.join(unknown[0])})."
        yield Finding("fault", "Schema", text, "Upgrade, or restore a backup made by this version.")
    elif pending := pending_migrations():
        yield Finding(
            "warning", "Schema", f"{len(pending)} migrations are pending.", "Run `filmroom migrate`."
        )
        yield _language_model("this shell's")
    else:
        yield Finding("ok", "Schema", "Up to date")
        yield from _contents()
        yield from _workers_models()


def _contents() -> Iterator[Finding]:
    if not admins().exists():
        cure = "Open the link that `filmroom serve` prints, or run `filmroom user create NAME --role admin`."
        yield Finding("warning", "People", "There is no admin.", cure)
    failed = Run.objects.filter(status="failed")
    if latest := failed.order_by("pk").last():
        text = f"{failed.count()} failed; the latest because: {' '.join(latest.error.split())[:200]}"
        yield Finding("warning", "Runs", text, "Mend the cause, then retry them from the runs page.")
    jobs = Job.objects.filter(status=Job.Status.QUEUED)
    if troubled := jobs.exclude(error="").order_by("run_after").last():
        text = f"{jobs.count()} queued; one was set back: {' '.join(troubled.error.split())[:200]}"
        yield Finding("warning", "Jobs", text, "They are tried again unasked. The worker's log has more.")
    else:
        yield Finding("ok", "Jobs", f"{jobs.count()} queued")


def _is_cluster() -> bool:
    pool = redis.ConnectionPool.from_url(settings.REDIS_URL, socket_timeout=3, socket_connect_timeout=3)
    pool.connection_kwargs["db"] = 0  # A cluster has no other.
    # Managed servers may forbid the question.
    with redis.Redis.from_pool(pool) as broker, suppress(redis.ResponseError):
        return bool(broker.info("cluster").get("cluster_enabled"))
    return False


def _broker() -> Iterator[Finding]:
    if _is_cluster():
        cure = "Point REDIS_URL at a server with cluster mode off. It holds nothing that needs keeping."
        yield Finding("fault", "Valkey", "It is a Redis Cluster, which is not supported.", cure)
        return
    with redis.Redis.from_url(settings.REDIS_URL, socket_timeout=3, socket_connect_timeout=3) as broker:
        broker.ping()
        yield Finding("ok", "Valkey", f"Answers, {_kind(VALKEY)}")
        with suppress(redis.ResponseError):  # Managed servers may forbid the question.
            ours = str(broker.get_connection_kwargs().get("db", 0))
            clients = broker.client_list()
            if idle := sum(client["cmd"] == "brpop" and client["db"] == ours for client in clients):
                yield Finding("ok", "Workers", f"{idle} listening")
            else:
                cure = "Start `filmroom serve` or `filmroom worker`. If one is running, read its log."
                yield Finding("warning", "Workers", "None is listening, so jobs wait.", cure)


def _models() -> Iterator[Finding]:
    try:
        size = len(embeddings.embed("Is the model there?"))
    except Exception as error:  # The hub, the tokenizer and the runtime share no base class.
        cure = "Let this machine reach huggingface.co once, or set FILMROOM_EMBEDDING_MODEL to a folder."
        yield Finding("fault", "Embeddings", f"{embeddings.model_name()}: {_one_line(error)}", cure)
    else:
        yield Finding("ok", "Embeddings", f"{embeddings.model_name()}, {size} dimensions")


def _language_model(whose: str) -> Finding:
    if missing := llm.what_is_missing():
        return Finding("warning", "Model", f"Nothing is learned from runs, with {whose} settings.", missing)
    return Finding("ok", "Model", f"{llm.model_for(None, 'reflector')} ({whose} settings; not called)")


def _workers_models() -> Iterator[Finding]:
    own, workers = reports.own_settings(), reports.running()
    with reports.workers_settings() as worker:
        found = [_language_model("the worker's" if worker else "this shell's")]
        notices = [spending.uncapped_notice(), spending.daily_cap_notice(None)]
    yield from found
    yield from (Finding("warning", "Spending", notice) for notice in notices if notice)
    for pause in pauses.shown():
        cure = f"{pause.cure} It is tried again by itself at {pause.until:%H:%M:%S} UTC.".strip()
        yield Finding("warning", "Model", f"Paused: {pause.cause}", cure)
    for first, other in pairwise(workers):
        if names := reports.differences(first.settings, other.settings):
            text = f"{first} and {other} differ in {', '.join(names)}."
            yield Finding("warning", "Workers", text, "Give every worker the same environment.")
    if worker and (names := reports.differences(worker.settings, own)):
        yield Finding("ok", "Settings", f"This shell differs from the worker in {', '.join(names)}.")


def _calls() -> Iterator[Finding]:
    if pending_migrations():
        yield Finding(
            "fault", "Calls", "None was made, since none can be recorded.", "Run `filmroom migrate`."
        )
        return
    costs = []
    for result in probes.run_all():
        cost = "price unknown" if result.cost is None else f"${result.cost:.4f}"
        if error := result.error:
            text = f"{result.name}, {cost}: {_one_line(error)}"
            yield Finding("fault", "Call", text, error.block.cure if error.block else "")
        elif call := result.call:
            used = f"{call.input_tokens:,} tokens in and {call.output_tokens:,} out, {call.seconds:.1f} s"
            yield Finding("ok", "Call", f"{result.name}, {cost}: {result.spec}, {used}")
        costs += [result.cost] if result.call else []
    text = f"{len(costs)} made with this shell's settings, for ${sum(filter(None, costs)):.4f}"
    yield Finding("ok", "Calls", text + (f", and {costs.count(None)} have no price" if None in costs else ""))


def _through(server: Server, *checks: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        with servers(server):
            for check in checks:
                yield from check()
    except (SetupError, Error, redis.RedisError) as error:
        if server.is_embedded():
            cure = f"Read {places.log_file(server.name)}."
        else:
            cure = f"Check {server.variable} and that its server is up, or unset it to use the embedded one."
        yield Finding("fault", server.title, _one_line(error), cure)


def examine(call_models: bool = False) -> Iterator[Finding]:
    yield from _disk()
    yield from _through(POSTGRES, _postgres, _schema)
    yield from _through(VALKEY, _broker)
    yield from _models()
    if call_models:
        yield from _through(POSTGRES, _calls)
    if settings.DEBUG:
        yield Finding("warning", "Settings", "Error pages show internals.", "Unset FILMROOM_DEBUG.")
    if settings.FILMROOM_URL.startswith("http://"):
        cure = "Put a TLS proxy in front, and make FILMROOM_URL its https address."
        yield Finding("warning", "Settings", "Passwords and tokens travel unencrypted.", cure)
