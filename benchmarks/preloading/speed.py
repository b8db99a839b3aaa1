"""A context over HTTP from a real server, at 1,000 and 10,000 entries. Every task is new to the server."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np

from benchmarks.preloading.common import make_playbook, metatool_requests, print_row, teach
from filmroom.accounts import tokens
from playbooks import embeddings
from playbooks.actors import OPERATOR
from playbooks.formats import Item
from playbooks.models import Job

SIZES = (1000, 10_000)
ROUNDS, WARM_UP = 100, 10


def run(options: Namespace) -> None:
    texts = [task for task, _ in metatool_requests(options.data / "selection")]  # Any distinct sentences do.
    chance = np.random.default_rng(0)
    width = len(embeddings.embed(""))
    playbooks = []
    # A search takes as long whatever the vectors hold, and embedding 11,000 entries would take minutes.
    with mock.patch.object(embeddings, "_embed", lambda *_: chance.normal(0, width**-0.5, width).astype("f")):
        for size in SIZES:
            items = [Item(text, "Entries", f"str-{n:05}") for n, text in enumerate(texts[:size], 1)]
            playbooks.append(make_playbook(str(size), items))
    print(f"\nSpeed: medians of {ROUNDS}, on {os.cpu_count()} cores; the entries' vectors are random\n")
    print_row(
        "", "1,000 entries", "10,000", "Ratio", "Embedding", "Trivial request", "Against their sum", "Load"
    )
    print_row(*["---"] * 8)
    measure("No runs", texts[-ROUNDS - WARM_UP :])
    for playbook in playbooks:
        teach(playbook, [(task, [f"str-{n % 1000 + 1:05}"]) for n, task in enumerate(texts[:2000])])
    measure("2,000 runs", texts[-ROUNDS - WARM_UP :])


def measure(label: str, tasks: list[str]) -> None:
    slugs = [str(size) for size in SIZES]
    Job.objects.all().delete()  # An idle worker, so that only requests are timed.
    headers = {
        "Authorization": f"Bearer {tokens.create_token(f'benchmark{time.time_ns()}', 'agent', OPERATOR)}"
    }

    times = defaultdict(list)
    with server() as address:

        def send(path: str, body: object = None) -> None:
            client = http.client.HTTPConnection(address)
            client.request(
                "POST" if body else "GET", f"/api/v1/playbooks/{path}", body and json.dumps(body), headers
            )
            answer = client.getresponse()
            text = answer.read()
            client.close()
            assert answer.status == 200, text

        # Interleaved, so that other work on the machine slows every row alike.
        for number, task in enumerate(tasks):
            steps: dict[str, Callable[[], object]] = {
                "embedding": partial(embed_afresh, task),
                "trivial": partial(send, slugs[0]),
            }
            for mark, slug in enumerate(slugs):
                steps[slug] = partial(
                    send, f"{slug}/context", {"task": f"{task} {mark}", "budget_tokens": 2000}
                )
            for name, step in steps.items():
                start = time.perf_counter()
                step()
                if number >= WARM_UP:
                    times[name].append((time.perf_counter() - start) * 1000)

    ms = {name: median(each) for name, each in times.items()}
    small, large, embedding, trivial = (ms[name] for name in (*slugs, "embedding", "trivial"))
    print_row(
        label,
        f"{small:.1f} ms",
        f"{large:.1f} ms",
        f"{large / small:.2f}",
        f"{embedding:.1f} ms",
        f"{trivial:.1f} ms",
        f"{large / (embedding + trivial):.2f}",
        f"{os.getloadavg()[0]:.0f}",
    )


def embed_afresh(text: str) -> None:
    embeddings.embed(f"{text} {time.time_ns() % 100_000}")  # New to every cache.


@contextmanager
def server() -> Iterator[str]:
    log = Path(os.environ["FILMROOM_HOME"], "serve.txt")
    command = [sys.executable, "-m", "filmroom.cli", "serve", "--port", "0"]
    env = {**os.environ, "FILMROOM_WEB_PROCESSES": "1"}
    with log.open("w") as file, subprocess.Popen(command, env=env, stdout=file, stderr=file) as process:
        try:
            while not (found := re.search(r"running at http://([\w.:]+)\S*\n", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            yield found[1]
        finally:
            process.terminate()
