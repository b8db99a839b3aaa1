"""Separate web and worker processes that share nothing but PostgreSQL and Valkey."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.fixtures.model import StandInModel
from tests.fixtures.site import eventually

NOTHING_TO_LEARN = {"diagnosis": "It went well.", "lessons": [], "verdicts": []}


def test_two_web_servers_and_two_workers_do_each_run_once(make_site, external_servers):
    with StandInModel() as model:
        model.always("reflector", NOTHING_TO_LEARN)
        machines = [
            make_site(**external_servers, **model.env(), FILMROOM_LOG_FORMAT="json") for _ in range(4)
        ]
        # All four start on an empty database, and race to migrate it.
        webs = [machine.start("web", "--port", 0) for machine in machines[:2]]
        workers = [machine.start("worker") for machine in machines[2:]]
        urls = [web.address() for web in webs]
        for worker in workers:
            worker.wait_for("ready")
        assert sum("Migrating" in process.output for process in webs + workers) == 1

        site = machines[0]
        token = site.run("token", "create", "bot", "--role", "admin").stdout.strip()
        # An iterable body goes in chunks, with no Content-Length.
        bearer = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        assert site.request("POST", "/api/v1/playbooks", [b'{"slug":', b'"shop"}'], bearer, urls[0])[0] < 300
        assert site.request("POST", "/api/v1/playbooks", [b" " * 2**25, b" "], bearer, urls[0])[0] == 413

        def post(number):
            """Each run goes to both web servers at once."""
            run = {
                "id": f"run-{number // 2}",
                "messages": [{"role": "user", "content": f"Task {number // 2}"}],
            }
            return site.api("POST", "/playbooks/shop/runs", token, run, urls[number % 2])[0]

        def statuses():
            runs = site.api("GET", "/playbooks/shop/runs", token, url=urls[1])[1]["items"]
            return [run["status"] for run in runs]

        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(post, range(24))) == {200}
        eventually(lambda: set(statuses()) <= {"reflected", "failed"})
        assert statuses() == ["reflected"] * 12
        assert len(model.asked("reflector")) == 12

        # Either worker can carry on alone.
        assert workers[0].stop() == 0
        post(100)
        eventually(lambda: statuses() == ["reflected"] * 13)

    assert "1 listening" in site.run("doctor").stdout
    records = [json.loads(line) for line in webs[0].output.splitlines() if line.startswith("{")]
    assert any(record["message"].startswith("Booting worker") for record in records)
    assert not any((machine.home / "postgres").exists() for machine in machines)
