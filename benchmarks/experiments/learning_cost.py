"""Model calls for each training task, and the Curator's prompt at 100 and at 10,000 entries.

    python -m benchmarks.experiments.learning_cost

A scripted stand-in plays the model, so this counts calls and characters and says nothing about accuracy.
"""

import random
import time
from statistics import fmean

from benchmarks.scratch import scratch_site

SIZES = (100, 10_000)
THINGS = ["order", "invoice", "parcel", "account", "refund", "voucher", "address", "ticket", "card", "plan"]
STEPS = ["check", "confirm", "log", "escalate", "compare", "update", "verify", "quote"]


def advice(chance):
    steps = (f"{chance.choice(STEPS)} the {chance.choice(THINGS)}" for _ in range(chance.randint(2, 5)))
    return f"When the {chance.choice(THINGS)} has status {chance.randrange(10**5)}, {', then '.join(steps)}."


def filled(size):
    from playbooks import catalog
    from playbooks.actors import OPERATOR
    from playbooks.formats import Item, Outline
    from playbooks.review import similarity
    from playbooks.transfer import imports

    chance = random.Random(0)
    playbook = catalog.create_playbook(f"size-{size}", OPERATOR, max_entries=10)
    sections = [f"{thing.capitalize()}s" for thing in THINGS]
    items = [Item(advice(chance), chance.choice(sections)) for _ in range(size)]
    imports.import_outline(playbook, Outline("", sections, items), "generated", OPERATOR, approve=True)
    similarity.embed_missing(playbook)
    return playbook


def main():
    from django.conf import settings

    from agents.experiments import results
    from tests.fixtures.experiments import add_tasks, conduct, play_desk, tickets
    from tests.fixtures.model import StandInModel

    add_tasks([*tickets("Asking"), *tickets("Calling")], "train")
    desk = add_tasks(tickets("Worried"), "test")
    print("entries  prompts  rounds  calls a task  Curator's prompt (characters)  seconds")
    for playbook in map(filled, SIZES):
        for provider, prompts, rounds in (
            ("anthropic", "full", 0),
            ("anthropic", "full", 2),
            ("openai", "compact", 0),
        ):
            with StandInModel(settings) as model:
                model.use(provider)
                play_desk(model)
                started = time.perf_counter()
                experiment = conduct(playbook, desk, rounds=rounds, reuse=False)
                seconds = time.perf_counter() - started
                if experiment.status != "done":
                    raise SystemExit(experiment.error)
                calls = results.summarise(experiment)["result"]["learning"]["calls_per_task"]
                size = fmean(len(request.text) for request in model.asked("curator"))
                print(
                    f"{playbook.entry_count:>7,}  {prompts:<7}  {rounds:>6}  "
                    f"{calls:>12.1f}  {size:>29,.0f}  {seconds:>7.1f}"
                )


if __name__ == "__main__":
    with scratch_site():
        main()
