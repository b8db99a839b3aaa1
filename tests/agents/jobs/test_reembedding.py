"""Changing the embedding model, to one whose vectors have another length."""

import shutil
from unittest.mock import patch

import numpy as np
import pytest
from celery import signals

import agents.tasks  # noqa: F401  It listens for the worker's start.
from playbooks import catalog
from playbooks.models import Delta, Revision
from playbooks.serving import snapshots
from playbooks.text import embeddings
from tests.fixtures.playbooks import ADMIN, add_entry, propose, report

WIDTH = 64
LESSONS = ["Refund to the original card.", "Ship parcels by courier.", "Reset passwords by link."]


def field(number, *parts):
    """One field of a protocol buffer: a number, or text and bytes joined."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    if isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(number << 3 | 2) + varint(len(body)) + body


@pytest.fixture
def second_model(tmp_path):
    """A folder with a real, if tiny, ONNX model: it looks up a random vector for each token."""
    table = np.random.default_rng(0).normal(size=(31_000, WIDTH)).astype(np.float32)
    graph = field(
        7,
        field(1, field(1, "table"), field(1, "input_ids"), field(2, "states"), field(4, "Gather")),
        field(2, "lookup"),
        field(
            5,
            field(1, len(table)),
            field(1, WIDTH),
            field(2, 1),
            field(8, "table"),
            field(9, table.tobytes()),
        ),
        field(11, field(1, "input_ids"), field(2, field(1, field(1, 7)))),
        field(12, field(1, "states"), field(2, field(1, field(1, 1)))),
    )
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model.onnx").write_bytes(field(1, 8) + field(8, field(2, 13)) + graph)
    shutil.copy(embeddings._fetch(embeddings.model_name(), "tokenizer.json"), tmp_path)
    return str(tmp_path)


@pytest.mark.slow
def test_every_playbook_is_embedded_again_and_contexts_are_served_meanwhile(
    playbook, api, web, second_model, settings, run_jobs, monkeypatch
):
    def served():
        return api.post("context", {"task": "Ship my parcels", "max_entries": 1})["text"]

    def widths():
        return {len(row.embedding) for row in [*Revision.objects.all(), *Delta.objects.pending()]}

    monkeypatch.setattr(snapshots, "INLINE_EMBEDDINGS", 0)  # As if it were too large to embed on the spot.
    for each in (playbook, catalog.create_playbook("idle", ADMIN)):
        keys = [add_entry(each, lesson).key for lesson in LESSONS]
        propose(each, "Ship parcels by post.")
        for task, key in zip(["Refund me", "Ship it", "Reset it"], keys, strict=True):
            report(each, task, serve=True, success=True, cited=[key])
    api.post("upkeep")
    run_jobs("upkeep")
    assert LESSONS[1] in served()

    settings.FILMROOM_EMBEDDING_MODEL = second_model
    assert LESSONS[1] in served()
    assert web.get("/playbooks/support/inbox/").status_code == 200
    assert widths() == {384}

    with patch("agents.tasks._report"):  # Its thread would outlive this test.
        signals.worker_ready.send(None)
    run_jobs("embed")
    assert widths() == {WIDTH}
    assert LESSONS[1] in served()
    job = api.post("upkeep")
    run_jobs()
    assert api.get(f"/jobs/{job['id']}")["status"] == "done"
    assert LESSONS[1] in served()
