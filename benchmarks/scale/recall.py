"""How much of an exact search each of the product's searches finds, beside other playbooks."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import numpy as np

from benchmarks.scale import texts
from benchmarks.scale.sites import NEIGHBOURS, SLUG, Site
from benchmarks.scale.timing import Targets, heading, row

TASKS, TOP = 100, 10


def run(small: Site, large: Site, targets: Targets, options: Namespace) -> None:
    heading(
        f"Recall of the nearest {TOP}, over {large.rounds(TASKS)} tasks, with four playbooks",
        "Search",
        "Among",
        "Recall",
    )
    for slug in (SLUG, NEIGHBOURS[0]):
        for (search, among), share in large.inside("recall.measure", slug, large.rounds(TASKS)).items():
            shown = targets.hold(f"Recall of {search} (at least 98%)", f"{share:.1%}", share >= 0.98)
            row(search, f"{among:,}", shown)


class Exact:
    """Every stored vector, compared in double precision."""

    def __init__(self, rows: Iterable[tuple[object, ...]]) -> None:
        self.ids, *columns = zip(*rows, strict=True)
        self.matrices = np.array(columns, dtype=np.float64)

    def share(self, vector: np.ndarray, found: Iterable[int]) -> float:
        nearest = np.argsort(-(self.matrices @ vector).max(axis=0))[:TOP]
        return len({self.ids[index] for index in nearest}.intersection(found)) / TOP


def measure(slug: str, tasks: int) -> dict[tuple[str, int], float]:
    from playbooks.models import Playbook
    from playbooks.review import similarity
    from playbooks.serving import snapshots
    from playbooks.text import embeddings

    playbook = Playbook.objects.get(slug=slug)
    snapshot, live = snapshots.current(playbook), playbook.entries.live()
    served = Exact(live.values_list("pk", "revision__embedding", "revision__summary_embedding"))
    entries = Exact(live.values_list("pk", "revision__embedding"))
    waiting = list(playbook.deltas.pending().values_list("pk", "embedding"))
    deltas = Exact(waiting) if waiting else None
    shares = defaultdict(list)
    for number in range(tasks):
        vector = embeddings.embed(texts.task(number * 53 % 20_000, number))
        nearest = np.argsort(-snapshot.closeness(vector))[:TOP]
        searches = {
            "entries for a context": (served, [snapshot.entries[index].entry_id for index in nearest]),
            "entries like a lesson": (
                entries,
                [e.pk for e, _ in similarity.nearest_entries(playbook, vector, TOP)],
            ),
        }
        if deltas:
            near = similarity.nearest_deltas(playbook, vector, "pending", TOP)
            searches["pending deltas like a lesson"] = deltas, [delta.pk for delta, _ in near]
        for name, (exact, found) in searches.items():
            shares[name, len(exact.ids)].append(exact.share(vector, found))
    return {name: fmean(each) for name, each in shares.items()}
