"""What is asked of each GET route in tests/filmroom/routes.txt."""

import re
from pathlib import Path
from typing import Any

from benchmarks.scale.sites import SLUG

ROUTES = Path(__file__).parents[2] / "tests/filmroom/routes.txt"

EXCUSED = {
    "/site/audit/csv/": "downloads every event",
    "/P/settings/audit/csv/": "downloads every event",
    "/P/releases/<number>/download/": "downloads every entry",
    "/api/v1/P/export": "downloads every entry",
}

# A route is asked as it stands, unless it is here. Then it is asked once for each of these: a query, or
# `argument=value`, which replaces one in its path. <name> is a value from `props.add`.
VARIANTS = {
    "/P/inbox/": ["", "?q=refund", "?op=merge", "?status=approved", "?delta=<rule>"],
    "/P/inbox/card/": ["?delta=<delta_id>"],
    "/P/entries/": [
        *("", "?page=9", "?section=Billing", "?sort=-served", "?sort=-tokens"),
        *("?q=invoice+deadline", "?q=when", "?q=when&sort=-helpful"),
    ],
    "/P/entries/<key>/": ["", "key=<everywhere>"],
    "/P/edit/": ["", "?keys=<key>&keys=<other>"],
    "/P/runs/": [
        *("", "?page=20", "?outcome=failure", "?outcome=unverified", "?status=failed", "?status=queued"),
        *("?q=reference", "?q=invoice+deadline", "?q=002217", "?q=zeppelin", "?tag=Billing", "?tag=Unused"),
        *("?entry=<key>", "?entry=<everywhere>", "?entry=<everywhere>&verdict=used&group=tag:Billing"),
        *("?delta=<delta_id>", "?group=waiting", "?group=other", "?entry=<everywhere>&verdict=harmful"),
    ],
    "/P/edit/copy/": ["?keys=<key>"],
    "/P/replays/estimate/": ["?deltas=<delta_id>"],
    "/P/problems/merge/choose/": ["?problems=<problem_id>"],
    "/P/releases/": ["", "?page=2"],
    "/P/releases/compare/": ["?from=<earlier>&to=<number>", "?from=1&to=<number>"],
    "/P/releases/<number>/preview/": ["number=<earlier>", "number=1"],
    "/P/import/<upload_id>/": ["", "upload_id=<traces>"],
    "/P/evidence/map/": ["", "?page=20", "?order=harmful&measure=success", "?q=invoice+deadline"],
    "/P/evidence/effects/": ["", "?page=15", "?verdict=unclear"],
    "/P/evidence/lists/<name>/": ["name=helpful", "name=harmful", "name=unused", "name=uncited"],
    "/P/evidence/entries/<key>/": ["?verdict=helpful", "key=<everywhere>"],
    "/P/": ["", "?days=1", "?days=7", "?days=all"],
    "/P/experiments/<pk>/": ["pk=<experiment>"],
    "/P/experiments/<pk>/results.csv": ["pk=<experiment>"],
    "/P/experiments/<pk>/tasks/<task>/": ["pk=<experiment>"],
    "/P/task-sets/<pk>/": ["pk=<task_set>"],
    "/P/task-sets/<pk>/tasks/<task>/": ["pk=<task_set>"],
    "/P/trials/<pk>/": ["pk=<trial>"],
    "/P/playground/<pk>/": ["pk=<try>"],
    "/P/gate/": ["", "?days=7"],
    "/P/gate/preview/": ["?preload_threshold=0.3"],
    "/P/gate/fields/tool/": ["?name=<tool>"],
    "/P/gate/fields/deltas/<delta_id>/replay/": ["delta_id=<rule>"],
    "/P/gate/fields/deltas/<delta_id>/paths/": ["delta_id=<rule>"],
    "/P/settings/audit/": ["", "?action=reject"],
    "/api/v1/P/runs": ["", "?offset=2000", "?status=failed"],
    "/api/v1/P/deltas": ["", "?status=pending"],
    "/api/v1/P/entries": ["", "?offset=900", "?q=invoice+deadline"],
    "/api/v1/P/entries/<key>/evidence": ["", "key=<everywhere>"],
    "/api/v1/P/task-sets/<name>/tasks": ["name=requests"],
    "/api/v1/P/experiments/<id>": ["id=<experiment>"],
    "/api/v1/P/experiments/<id>/results.csv": ["id=<experiment>"],
}


def asked() -> list[str]:
    rows = [line.split() for line in ROUTES.read_text().splitlines()]
    routes = [row[1] for row in rows if row[:1] == ["GET"]]
    if gone := (EXCUSED.keys() | VARIANTS.keys()) - set(routes):
        raise SystemExit(f"{gone.pop()} is no longer a GET route.")
    return [
        _varied(route, variant)
        for route in routes
        if route not in EXCUSED
        for variant in VARIANTS.get(route, [""])
    ]


def filled(address: str, values: dict[str, Any]) -> str:
    if unknown := set(re.findall(r"<(\w+)>", address)) - values.keys():
        raise SystemExit(
            f"Nothing fills <{unknown.pop()}> in {address}. Give it a value, or excuse the route."
        )
    path = re.sub(r"/P\b", f"/playbooks/{SLUG}", address)
    return re.sub(r"<(\w+)>", lambda match: str(values[match[1]]), path)


def _varied(route: str, variant: str) -> str:
    if not variant or variant.startswith("?"):
        return route + variant
    argument, value = variant.split("=")
    return route.replace(f"<{argument}>", value)
