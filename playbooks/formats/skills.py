"""Agent Skills: a folder with a SKILL.md, whose front matter names and describes it."""

import re
import unicodedata
from dataclasses import replace
from itertools import count
from pathlib import PurePosixPath
from typing import Any

import yaml

from playbooks.formats import headings
from playbooks.formats.markdown import read_markdown, write_markdown
from playbooks.formats.outline import Item, Outline, Stamp, one_line, split_front_matter, trim, usable_key

SECTION = "Skills"
MAX_NAME_CHARS = 64
MAX_DESCRIPTION_CHARS = 1024


def is_skill_file(name: str) -> bool:
    return PurePosixPath(name).name.lower() == "skill.md"


def recognises(text: str, name: str) -> bool:
    return is_skill_file(name) or {"name", "description"} <= split_front_matter(text)[0].keys()


def read_skill(text: str, name: str = "") -> Outline:
    fields, body = split_front_matter(text)
    notes = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
    if notes.get("filmroom-holds") == "entries":
        return replace(read_markdown(body), format="skills")
    outline = Outline("skills", stamp=Stamp.read(_text(notes, "filmroom-export")))
    key = _text(notes, "filmroom-key") or _text(fields, "name") or PurePosixPath(name).parent.name
    description = _text(fields, "description")
    outline.add(
        Item(
            trim(body) or description,
            headings.join(headings.scope_of(fields), _text(notes, "filmroom-section", SECTION)),
            key,
            "document",
            _text(notes, "filmroom-summary", description),
            pinned=_text(notes, "filmroom-pinned") == "true",
        )
    )
    read = ("name", "description", "metadata", *headings.SCOPE_FIELDS)
    if others := [field for field in fields if field not in read]:
        outline.warnings.append(f"These fields of the skill {key} were left out: {', '.join(others)}.")
    return outline


def read_reference(text: str, skill: Item, path: str) -> Item:
    """A text file in a skill's folder, as a document beside the skill."""
    key = usable_key(f"{skill.key}.{path.replace('/', '.')}")
    return Item(trim(text), skill.section, key, "document", f"The file {path} of the skill {skill.key}")


def write_skills(outline: Outline) -> dict[str, str]:
    """A skill for each document, and one for the other entries of each section, by relative path."""
    files: dict[str, str] = {}
    for section, items in outline.by_section().items():
        if entries := [item for item in items if item.kind != "document"]:
            topics = "; ".join(one_line(item.summary or item.content)[:80] for item in entries[:20])
            description = f"Reviewed lessons: {section or 'general'}. Use when a task touches: {topics}"
            body = write_markdown(Outline(items=entries, stamp=outline.stamp))
            _add(files, section or "lessons", description, {"filmroom-holds": "entries"}, body)
        for item in items:
            if item.kind == "document":
                description = _description(item.summary or item.content) or item.key
                notes = {"filmroom-key": item.key, "filmroom-section": section}
                if description != item.summary:
                    notes["filmroom-summary"] = item.summary
                if outline.stamp:
                    notes["filmroom-export"] = str(outline.stamp)
                if item.pinned:
                    notes["filmroom-pinned"] = "true"
                _add(files, item.key, description, notes, trim(item.content) + "\n")
    return files


def is_exported_skill(data: bytes) -> bool:
    return bool(re.search(rb"^  filmroom-(holds|key): ", data, re.MULTILINE))


def _text(fields: dict[str, Any], name: str, default: str = "") -> str:
    return one_line(fields[name]) if isinstance(fields.get(name), str) else default


def _description(text: str) -> str:
    """Anthropic refuses a description with an XML tag in it."""
    return one_line(text).replace("<", "‹").replace(">", "›")[:MAX_DESCRIPTION_CHARS].strip()


def _add(files: dict[str, str], title: str, description: str, notes: dict[str, str], body: str) -> None:
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    # Anthropic reserves these two words in names.
    words = re.findall(r"[a-z0-9]+", re.sub("claude|anthropic", " ", plain))
    stem = "-".join(words)[: MAX_NAME_CHARS - 6].strip("-") or "skill"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(name for name in names if f"{name}/SKILL.md" not in files)
    fields = {"name": name, "description": _description(description), "metadata": notes}
    front = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=10**6)
    files[f"{name}/SKILL.md"] = f"---\n{front}---\n\n{body}"
