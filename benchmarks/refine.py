"""How well refinement folds, groups and merges. Each command uses a throwaway home.

python benchmarks/refine.py paraphrases [FILE] [--judge]   proposals that restate a few lessons
python benchmarks/refine.py merges FILE [--show N]         upkeep on an imported playbook, with no model
"""

import argparse
import os
import random
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

HERE = Path(__file__).parent


def new_playbook():
    from playbooks import catalog
    from playbooks.actors import OPERATOR

    return catalog.create_playbook("benchmark", OPERATOR)


def propose(playbook, text):
    from playbooks.actors import CURATOR
    from playbooks.review import proposals
    from playbooks.review.drafts import Draft

    return proposals.propose(playbook, Draft("add", content=text), CURATOR, "curator")


def timed(label, work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    print(f"{label}: {time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU here)")
    return result


def upkeep(playbook):
    from agents.jobs import worker
    from playbooks import jobs

    job = worker.see_through(jobs.enqueue("upkeep", playbook))
    if job.status != "done":
        raise SystemExit(job.error)
    return job.result


def paraphrases(options):
    from agents import llm
    from agents.refine import refine_pending
    from playbooks.review import support

    playbook = new_playbook()
    if options.judge and (missing := llm.what_is_missing(playbook, "judge")):
        raise SystemExit(missing)
    paragraphs = options.file.read_text(encoding="utf-8").strip().split("\n\n")
    lessons = [paragraph.splitlines() for paragraph in paragraphs if not paragraph.startswith("#")]
    lesson_of = {text: number for number, texts in enumerate(lessons) for text in texts}
    texts = list(lesson_of)
    random.Random(1).shuffle(texts)

    def arrive():
        for count, text in enumerate(texts, 1):
            propose(playbook, text)
            if count % 10 == 0 or count == len(texts):
                refine_pending(playbook)

    timed("Refined after every ten arrivals", arrive)
    folds, rows = defaultdict(list), defaultdict(list)
    for delta in playbook.deltas.light().order_by("pk"):
        holder = support.surviving_delta(delta)
        folds[holder.pk].append(delta.content)
        rows[holder.group or holder.pk].append(delta.content)
    print(f"{len(texts)} model-written proposals of {len(lessons)} lessons: {len(rows)} rows")
    print(f"Folded: {len(texts) - len(folds)}. Model calls: {playbook.model_calls.count()}.")
    for name, sets in (("folds", folds), ("rows", rows)):
        counts = [(each, Counter(map(lesson_of.get, each))) for each in sets.values()]
        mixed = [(each, count) for each, count in counts if len(count) > 1]
        strays = sum(len(each) - max(count.values()) for each, count in mixed)
        print(f"{len(mixed)} {name} hold different lessons, with {strays} proposals out of place")
        for each, count in mixed:
            print(
                "   ",
                " | ".join(f"{n}× {next(t for t in each if lesson_of[t] == k)}" for k, n in count.items()),
            )


def merges(options):
    from playbooks.actors import OPERATOR
    from playbooks.formats import read_playbook
    from playbooks.transfer import imports

    playbook = new_playbook()
    outline = read_playbook(options.file.read_bytes(), options.file.name)
    imports.import_outline(playbook, outline, options.file.name, OPERATOR, approve=True)
    print(timed("Upkeep", lambda: upkeep(playbook)))
    texts = dict(playbook.entries.live().values_list("key", "revision__content"))
    proposed = list(playbook.deltas.pending().filter(op="merge").order_by("pk"))
    merge_of = {key: delta.pk for delta in proposed for key in delta.targets}
    keys = defaultdict(list)
    for key, text in texts.items():
        keys[text].append(key)
    repeats = [same for same in keys.values() if len(same) > 1]
    covered = [same for same in repeats if len({merge_of.get(key, key) for key in same}) == 1]
    total = sum(map(len, texts.values()))
    named = sum(len(texts[key]) for key in merge_of)
    absorbed = sum(len(texts[key]) for delta in proposed for key in delta.targets[1:])
    saved = named - sum(len(delta.content) for delta in proposed)
    print(f"{len(proposed)} merges of {len(merge_of)} of the {len(texts)} entries")
    print(f"Exact repeats covered: {sum(len(s) - 1 for s in covered)} of {sum(len(s) - 1 for s in repeats)}")
    print(
        f"Of the text: {named / total:.1%} named, {absorbed / total:.1%} absorbed, {saved / total:.1%} saved"
    )
    for delta in random.Random(options.seed).sample(proposed, min(options.show, len(proposed))):
        print("", *(f"[{key}] {texts[key]}" for key in delta.targets), sep="\n")
        print(f"=> {delta.content.replace(texts[delta.targets[0]], '(the first)')}\n{delta.rationale}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = {command.__name__: command for command in (paraphrases, merges)}
    parser.add_argument("command", choices=commands)
    parser.add_argument("file", nargs="?", type=Path, default=HERE / "paraphrases" / "held_out.txt")
    parser.add_argument("--judge", action="store_true", help="use the model that the environment names")
    parser.add_argument("--show", type=int, default=0, help="print this many merges, chosen at random")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    models = () if options.judge else ("FILMROOM_MODEL", "ANTHROPIC_API_KEY", "OPENAI_BASE_URL")
    for name in ("DATABASE_URL", "REDIS_URL", *models):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory(prefix="filmroom-benchmark-") as home:
        os.environ.update(FILMROOM_HOME=home, DJANGO_SETTINGS_MODULE="filmroom.settings")
        from filmroom.runtime.database import migrated

        with migrated():
            commands[options.command](options)


if __name__ == "__main__":
    main()
