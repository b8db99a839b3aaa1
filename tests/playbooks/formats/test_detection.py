import gzip
import io
import json
import zipfile

import pytest

from playbooks import limits
from playbooks.errors import Invalid, TooLarge
from playbooks.formats import Item, read_playbook, read_playbook_folder

ACE = "## RULES\n[str-00001] helpful=2 harmful=1 :: Café first.\n- then tea\n\n## PITFALLS:\n"
SKILL = "---\nname: refunds\ndescription: Use when: money goes back\n---\n# Steps\n\n1. Check.\n"
AGENTS = """\
# Project

Plain prose.

- One
  - nested
- [x] Two

Never do these:
- push
- rebase

## Build

Run this.
```sh
# not a heading
make
```

1. First
2. Second

[docs]: https://example.com
"""


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        *(ACE.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        ACE.replace("\n", "\r\n").encode(),
        gzip.compress(f"# My playbook\n\n{ACE}".encode()),
    ],
)
def test_ace_text_reads_the_same_however_it_was_saved(data):
    outline = read_playbook(data)
    assert (outline.format, outline.sections) == ("ace", ["RULES", "PITFALLS:"])
    assert outline.items == [Item("Café first.\n- then tea", "RULES", "str-00001", helpful=2, harmful=1)]


@pytest.mark.parametrize(
    ("text", "sections", "left_out"),
    [
        ("# Never\n{0}\n# a note\n{1}", ["Never", "Never"], []),
        ("# Never\n## Git\n{0}\n\n# Always\n## Git\n{1}", ["Never > Git", "Always > Git"], []),
        ("# My playbook\n\n## Git\n{0}\n```\n\n# code\n```\n{1}", ["Git", "Git"], ["My playbook"]),
        ("## Git\n{0}\n\n# a note\n{1}", ["Git", "Git"], []),
    ],
)
def test_a_title_in_ace_text_is_a_heading_or_is_reported(text, sections, left_out):
    entries = (f"[str-0000{n}] helpful=0 harmful=0 :: Push." for n in (1, 2))
    outline = read_playbook(text.format(*entries).encode(), "rules.txt")
    assert [item.section for item in outline.items] == sections
    assert [warning.rpartition(": ")[2] for warning in outline.warnings] == left_out


def test_code_in_an_ace_entry_starts_no_entry_or_section():
    code = "Use:\n```\n## setup\n[tool.ruff]\n[1, 2] * 3\n```"
    outline = read_playbook(f"## A\n[a-00001] {code}\n## B\n".encode())
    assert outline.sections == ["A", "B"]
    assert [(item.content, item.kind) for item in outline.items] == [(code, "code")]


def test_a_key_that_cannot_stand_in_a_url_is_mended_with_a_warning():
    outline = read_playbook(b"[a/b c-1] helpful=0 harmful=0 :: Text")
    assert outline.items[0].key == "a_b_c-1"
    assert "a/b c-1" in outline.warnings[0]


def test_markdown_is_cut_where_the_pieces_still_make_sense():
    assert [(item.section, item.content) for item in read_playbook(AGENTS.encode()).items] == [
        ("Project", "Plain prose."),
        ("Project", "One\n- nested"),
        ("Project", "[x] Two"),
        ("Project", "Never do these:\n- push\n- rebase"),
        ("Project > Build", "Run this.\n```sh\n# not a heading\nmake\n```"),
        ("Project > Build", "1. First\n2. Second\n\n[docs]: https://example.com"),
    ]


def test_headings_with_one_name_stay_apart():
    assert read_playbook(b"# A\n## Tips\n# B\n## Tips\n").sections == ["A", "A > Tips", "B", "B > Tips"]


def test_a_kayba_insight_keeps_its_issue_and_removed_skills_stay_out():
    skill = {
        "section": "s",
        "issue": "Shipped",
        "insight": "Offer a return.",
        "helpful_count": 2,
        "used_count": 3,
    }
    data = json.dumps({"skills": {"退款-00001": skill, "s-00002": {**skill, "active": False}}})
    assert read_playbook(data.encode()).items == [
        Item("Shipped: Offer a return.", "s", "退款-00001", summary="Shipped", helpful=2, cited=3)
    ]


def test_a_skill_is_one_document():
    assert read_playbook(SKILL.encode()).items == [
        Item("# Steps\n\n1. Check.", "Skills", "refunds", "document", "Use when: money goes back")
    ]


def test_a_zip_of_skills_brings_their_references_and_names_what_it_left():
    files = {
        "r/SKILL.md": SKILL,
        "r/refs/fees.md": "Fees.",
        "r/run.py": "x",
        "__MACOSX/r/._SKILL.md": "\0" * 9,
    }
    outline = read_playbook(zipped(files))
    assert [item.key for item in outline.items] == ["refunds", "refunds.refs.fees.md"]
    assert outline.warnings == ["These files were left out: r/run.py."]


def test_a_zip_is_not_unpacked_past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(TooLarge):
        read_playbook(zipped({"a.md": "a" * 600, "b.md": "b" * 600}))


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    (tmp_path / "private.md").write_text("private")
    (tmp_path / "skill").mkdir()
    (tmp_path / "skill/SKILL.md").write_text(SKILL)
    (tmp_path / "skill/notes.md").symlink_to(tmp_path / "private.md")
    assert [item.key for item in read_playbook_folder(tmp_path / "skill").items] == ["refunds"]


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b" \n", "a.txt", "empty"),
        (b"a,b\n1,2\n", "a.csv", "Known formats: ACE text, Kayba"),
        (b'{"other": 1}', "", "Known formats"),
        (b'{"skills": {', "", "cut off"),
        (b'{"skills": {"a": {"content": "x", "helpful": -1}}}', "", "`helpful` count of a"),
        (b"\x89PNG\r\n" + b"\0" * 40, "a.md", "not text"),
        (b"PK\x03\x04junk", "", "zip file is damaged"),
        (gzip.compress(ACE.encode(), mtime=0)[:-9], "", "gzip file is damaged"),
        pytest.param(b"[a-00001] " + b"x" * 200_001, "", "limit is 200,000", id="long"),
    ],
)
def test_an_unreadable_playbook_is_refused_with_the_cause(data, name, cause):
    with pytest.raises(Invalid, match=cause):
        read_playbook(data, name)


def test_an_archive_is_known_by_its_top_level_format():
    with pytest.raises(Invalid, match="The archive is damaged: slug"):
        read_playbook(gzip.compress(b'{"version": 1, "format": "filmroom"}'))
    assert read_playbook(b'{"skills": {"a": {"format": "filmroom", "content": "Ask."}}}').format == "kayba"


@pytest.mark.parametrize("text", ["##\xa0Rules\n[a-00001]\xa0Check.", "##\xa0Rules\n-\xa0Check."])
def test_no_break_spaces_from_a_pasted_page_hide_no_heading(text):
    [item] = read_playbook(text.encode(), "pasted.md").items
    assert (item.section, item.content) == ("Rules", "Check.")
