"""Every page, and every GET of the API: its queries and its time, at both sizes."""

from argparse import Namespace
from collections.abc import Callable
from statistics import median

from benchmarks.scale import addresses
from benchmarks.scale.sites import Site, Visitor, signed_in
from benchmarks.scale.timing import Targets, heading, medians, row

ROUNDS = 5
LIMIT = 2


def run(small: Site, large: Site, targets: Targets, options: Namespace) -> None:
    asked, sites = addresses.asked(), (small, large)
    paths, queries = {}, {}
    for site in sites:
        values = site.inside("props.add")
        paths[site] = [addresses.filled(address, values) for address in asked]
        queries[site] = site.inside("pages.count_queries", paths[site], site.token)

    heading(
        f"Pages, in ms: medians of {large.rounds(ROUNDS)}",
        "Address",
        "Queries",
        f"At {small.size:,}",
        f"At {large.size:,}",
        "Ratio",
    )
    ratios, even = [], 0
    for place, address in enumerate(asked):
        few, many = (queries[site][place] for site in sites)
        counted = targets.hold(f"Queries of {address}", f"{few}, {many}", few == many)
        times = medians(
            {site: _fetching(site, paths[site][place]) for site in sites}, large.rounds(ROUNDS), 2
        )
        ratios.append(times[large] / times[small])
        even += few == many
        ratio = targets.at_most(f"Time of {address}", ratios[-1], LIMIT)
        row(f"`{address}`", counted, f"{times[small]:.1f}", f"{times[large]:.1f}", ratio)
    print()
    for route, reason in addresses.EXCUSED.items():
        print(f"Not measured: {route}, which {reason}.")
    print(
        f"Of {len(asked)} addresses, {even} make the same number of queries at both sizes, and "
        f"{sum(ratio <= LIMIT for ratio in ratios)} take at most {LIMIT} times as long; "
        f"the median ratio is {median(ratios):.2f}, and the worst {max(ratios):.2f}."
    )


def count_queries(paths: list[str], token: str) -> list[int]:
    """Of each page's second visit: the first fills what a process keeps in memory."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    client, counts = signed_in(), []
    for path in paths:
        for _ in range(2):
            with CaptureQueriesContext(connection) as queries:
                client.get(path, headers={"Authorization": f"Bearer {token}"})
        # A token's last use is noted once in a while, whichever request happens to come then.
        counts.append(sum('SET "used_at"' not in query["sql"] for query in queries))
        connection.queries_log.clear()
    return counts


def _fetching(site: Site, path: str) -> Callable[[int], bytes]:
    visitor = Visitor(site)
    return lambda _: visitor.get(path)
