import re
from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from playbooks.formats import Item, Outline, read_playbook, write_ace, write_markdown, write_skills
from playbooks.formats.outline import KINDS, one_line, trim

AWKWARD = [
    *[
        "\n",
        "\n",
        "\n\n",
        " ",
        "    ",
        "\t",
        "\\",
        "## ",
        "# ",
        "- ",
        "1. ",
        "```",
        "~~~",
        "---",
        "===",
        "> ",
    ],
    *["[a-00001] ", "[x] ", "[x]: y", "helpful=1 harmful=2 :: ", " (helpful=1, harmful=0)", "<!--", "-->"],
    *[" <!-- filmroom {} -->", "<script>", "a | b", "-|-", "word", "退款", ":", "\u2028", "\x0c", "\xa0"],
]
LETTERS = st.characters(codec="utf-8", exclude_characters="\0")
CONTENT = st.lists(st.sampled_from(AWKWARD) | LETTERS, max_size=12).map("".join).map(trim).filter(bool)
LINE = CONTENT.map(one_line)
KEYS = st.from_regex(r"[a-z退][a-z_.-]{0,5}(-[0-9]{5})?", fullmatch=True)


@st.composite
def outlines(draw):
    sections = draw(st.lists(LINE, max_size=3, unique=True))
    counter = st.integers(0, 99)
    items = [
        draw(
            st.builds(
                Item,
                CONTENT,
                st.just(name),
                KEYS,
                st.sampled_from(KINDS),
                LINE,
                st.booleans(),
                counter,
                counter,
            )
        )
        for name in ["", *sections]
        for _ in range(draw(st.integers(0, 2)))
    ]
    return Outline("", sections, items)


def fields(outline, *names):
    return [[getattr(item, name) for name in ("key", "section", "content", *names)] for item in outline.items]


def test_ordinary_entries_export_as_the_ace_tools_write_them():
    items = [Item("Check.\n- twice\n# note", "RULES", "str-00001", helpful=3), Item("New.", "RULES")]
    assert write_ace(Outline("", ["RULES", "OTHERS"], items)) == (
        "## RULES\n[str-00001] helpful=3 harmful=0 :: Check.\n- twice\n# note\n"
        "[misc-00001] helpful=0 harmful=0 :: New.\n\n## OTHERS\n"
    )


@given(outlines().filter(lambda outline: outline.items or outline.sections))
@pytest.mark.slow
def test_ace_text_round_trips(outline):
    back = read_playbook(write_ace(outline).encode())
    assert back.sections == outline.sections
    assert fields(back, "helpful", "harmful") == fields(outline, "helpful", "harmful")


@given(outlines().filter(lambda outline: outline.items or outline.sections))
@pytest.mark.slow
def test_markdown_round_trips(outline):
    back = read_playbook(write_markdown(outline).encode(), "AGENTS.md")
    assert back.sections == outline.sections
    assert back.items == [replace(item, helpful=0, harmful=0) for item in outline.items]


@given(outlines())
@pytest.mark.slow
def test_skills_are_valid_and_round_trip(outline):
    back = Outline()
    for path, text in write_skills(outline).items():
        front = yaml.safe_load(text.split("\n---\n")[0])
        assert path == f"{front['name']}/SKILL.md"
        assert re.fullmatch(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*", front["name"])
        assert re.fullmatch(r"[^<>]{1,1024}", front["description"])
        back.extend(read_playbook(text.encode(), path))
    names = ("kind", "summary", "pinned")
    assert sorted(fields(back, *names)) == sorted(fields(outline, *names))


def test_skill_names_avoid_reserved_words_and_each_other():
    items = [Item("x", key=key, kind="document") for key in ("Claude-Tips", "tips", "退款")]
    assert list(write_skills(Outline(items=items))) == ["tips/SKILL.md", "tips-2/SKILL.md", "skill/SKILL.md"]
