"""A rule reaches the agent with its words and its headings. The examples are model-written."""

import random
import re

import pytest

from playbooks.formats import read_playbook
from playbooks.rendering import PREAMBLE, render
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.serving import context, snapshots
from playbooks.serving.selection import whole_or_nearest
from playbooks.transfer import exports, imports, plans
from tests.fixtures.playbooks import ADMIN, add_entry, fresh

WORDS = ["never", "push", "退款", "`main`", "[PROJ-1234]", "*only*", "a|b", "v1.2", "(tests)", "#7", "<b>"]
# Each shape is one rule made of two phrases.
SHAPES = [
    "- {} {}.",
    "* {}\n  {}.",
    "{} {}.",
    "- {}\n  - {}.",
    "{}:\n\n- {}.",
    "1. {}\n2. {}.",
    "- {} <!-- hidden --> {}.",
    "{}.\n```\n# {}\n```",
    "{}.\n\n| x |\n|---|\n| {} |",
]


def load(playbook, text, name="AGENTS.md"):
    return imports.import_outline(playbook, read_playbook(text.encode(), name), name, ADMIN, approve=True)


def serve(playbook, task="Push", **limits):
    request = context.make_request(fresh(playbook), task, **limits)
    return context.prepare(request, whole_or_nearest(request))


def pin(playbook, entries):
    decisions.change_all_now(playbook, [Draft("revise", [e.key], pinned=True) for e in entries], ADMIN)


def generate(chance):
    """A Markdown file, and each rule's headings and phrases by a word that only this rule has."""

    def phrase(mark, most=4):
        return " ".join([mark, *chance.choices(WORDS, k=chance.randint(0, most))])

    scope = ["src/**/*.ts"] * chance.randint(0, 1)
    parts, rules, path = [f"---\npaths: {each}\n---" for each in scope], {}, {}
    for number in range(25):
        if number and chance.random() < 0.4:
            level, title = chance.randint(1, 5), phrase(f"H{number}h", chance.choice([2, 2, 2, 60]))
            path = {above: name for above, name in path.items() if above < level} | {level: title}
            is_underlined = level < 3 and chance.random() < 0.5
            parts.append(f"{title}\n{'=-'[level - 1] * 3}" if is_underlined else f"{'#' * level} {title}")
        if chance.random() < 0.2:
            parts.append("<!--\n# hidden\n\n- hidden\n-->")
        phrases = [phrase(f"R{number}r"), phrase("and")]
        parts.append(chance.choice(SHAPES).format(*phrases))
        rules[f"R{number}r"] = ([*scope, *path.values()], phrases)
    return "\n\n".join(parts), rules


def as_read(text):
    """Each entry of a context, behind the heading that a reader finds above it."""
    heading, entries = "", []
    for part in re.split(r"^(?=## |\[[a-z]+-\d{5}\] )", text.removeprefix(PREAMBLE), flags=re.MULTILINE):
        if part.startswith("## "):
            heading = part
        elif part.strip():
            entries.append(heading + part)
    return entries


def check(text, rules):
    """Returns the rules that the context has."""
    found = []
    for entry in as_read(text):
        for mark in re.findall(r"R\d+r", entry):
            headings, phrases = rules[mark]
            assert re.search(".*".join(map(re.escape, headings + phrases)), entry, re.DOTALL), entry
            assert set(re.findall(r"H\d+h", entry)) == set(re.findall(r"H\d+h", " ".join(headings)))
            found.append(mark)
    assert "hidden" not in text
    return sorted(found)


@pytest.mark.parametrize("seed", range(8))
def test_generated_markdown_reaches_the_context_whole_pinned_or_not(playbook, seed):
    chance = random.Random(seed)
    text, rules = generate(chance)
    add_entry(playbook, "Learned earlier.", section="H99h")
    load(playbook, text)
    assert check(serve(playbook).text, rules) == sorted(rules)

    pinned = chance.sample(list(playbook.entries.live().order_by("pk")), 5)
    pin(playbook, pinned)
    whole = serve(playbook)
    assert check(whole.text, rules) == sorted(rules)
    always = set(re.findall(r"R\d+r", " ".join(entry.revision.content for entry in pinned)))
    assert always <= set(check(serve(playbook, max_entries=8).text, rules)) < set(rules)
    budgeted = serve(playbook, budget=whole.record.tokens - 40)
    assert always <= set(check(budgeted.text, rules)) < set(rules)
    assert budgeted.record.tokens <= whole.record.tokens - 40

    for format in ("markdown", "ace", "skills"):
        file = exports.export(playbook, format)
        back = read_playbook(file.data, file.name)
        written = "".join(f"## {item.section}\n[{item.key}] {item.content}\n" for item in back.items)
        assert check(written, rules) == sorted(rules)
        assert plans.plan_import(playbook, back, file.name).deltas == []


def test_a_pinned_rule_keeps_its_heading_and_text_under_none_leads(playbook):
    load(playbook, "# Tone\n- Be brief.\n# Never\n- Push.")
    load(playbook, "Run the tests.", "other.md")
    pin(playbook, [playbook.entries.get(revision__content="Push.")])
    assert serve(playbook).text == (
        f"{PREAMBLE}[ent-00003] Run the tests.\n\n## Never\n[nev-00002] Push.\n"
        "\n## Tone\n[ton-00001] Be brief.\n"
    )


def test_a_heading_inside_an_entry_does_not_cover_the_next(playbook):
    add_entry(playbook, "Run:\n```\n# first\n```", section="Always")
    add_entry(playbook, "Guide\n## Never\nPush.", section="Always", kind="document")
    add_entry(playbook, "Sign.", section="Always")
    text = render(snapshots.current(fresh(playbook)).entries)
    assert text.count("## Always") == 2
    assert text.endswith("## Never\nPush.\n\n## Always\n[alw-00003] Sign.\n")


def test_a_rule_that_is_fetched_alone_names_its_heading(playbook, agent_api):
    load(playbook, "# Never\n## Git\n- Push.")
    text = agent_api.get("documents/git-00001")["text"]
    assert text == "[git-00001] Push.\n(This stands under the heading: Never > Git)\n"
