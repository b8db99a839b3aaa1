import re
from collections import Counter

import pytest

from playbooks.formats import read_playbook, write_ace, write_markdown


def read(shared_data, name):
    return read_playbook((shared_data / "playbooks" / name).read_bytes(), name)


@pytest.mark.parametrize(
    ("name", "entries", "sections", "empty", "multi_line", "counted", "repeats"),
    [
        ("appworld_initial.txt", 8, 8, 4, 0, 0, 0),
        ("appworld_offline_trained.txt", 318, 8, 1, 0, 0, 6),
        ("appworld_multiline.txt", 47, 8, 1, 36, 0, 0),
        ("formula_window2.txt", 28, 7, 5, 0, 1, 0),
        ("formula_window5.txt", 92, 7, 2, 1, 2, 3),
        ("factory_ceo.md", 10, 3, 1, 0, 0, 0),
    ],
)
def test_ace_playbooks_give_their_counts(
    shared_data, name, entries, sections, empty, multi_line, counted, repeats
):
    outline = read(shared_data, f"ace/{name}")
    items = outline.items
    assert (len(items), len(outline.sections), outline.warnings) == (entries, sections, [])
    assert len(set(outline.sections) - {item.section for item in items}) == empty
    assert sum("\n" in item.content for item in items) == multi_line
    assert sum(bool(item.helpful or item.harmful) for item in items) == counted
    assert len(items) - len({item.content for item in items}) == repeats
    assert read_playbook(write_ace(outline).encode()) == outline


@pytest.mark.parametrize(
    ("name", "entries", "sections"),
    [
        ("customer_service", 6, 6),
        ("grocery", 9, 6),
        ("legacy_bullets", 3, 1),
        ("empty", 0, 0),
        ("schema_v1_with_status", 7, 6),
        ("schema_v2", 7, 2),
    ],
)
def test_kayba_skillbooks_give_their_counts(shared_data, name, entries, sections):
    outline = read(shared_data, f"kayba/{name}.json")
    assert (len(outline.items), len(outline.sections)) == (entries, sections)


@pytest.mark.parametrize(
    ("name", "headings"),
    [
        ("kayba_AGENTS", 12),
        ("kayba_CLAUDE", 12),
        ("factory_CLAUDE", 21),
        ("nemo_AGENTS", 6),
        ("airline_policy", 9),
    ],
)
def test_instruction_files_lose_no_word(shared_data, name, headings):
    outline = read(shared_data, f"markdown/{name}.md")
    source = (shared_data / f"playbooks/markdown/{name}.md").read_text()
    source = re.sub(r"\A<!--.*?-->", "", source, flags=re.DOTALL)  # A licence.
    kept = "\n".join(outline.sections + [item.content for item in outline.items])
    assert len(outline.sections) == headings
    assert not Counter(re.findall(r"\w+", source)) - Counter(re.findall(r"\w+", kept))
    back = read_playbook(write_markdown(outline).encode())
    assert [item.content for item in back.items] == [item.content for item in outline.items]


@pytest.mark.parametrize("name", ["eval", "inspect"])
def test_skills_arrive_whole(shared_data, name):
    [item] = read(shared_data, f"markdown/agentevals_{name}_SKILL.md").items
    source = (shared_data / f"playbooks/markdown/agentevals_{name}_SKILL.md").read_text()
    assert (item.key, item.kind, item.content) == (name, "document", source.split("---\n", 2)[2].strip())
