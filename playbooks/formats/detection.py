"""Recognising a playbook file, and handing it to its format's reader."""

import re
from pathlib import Path, PurePosixPath

from playbooks.errors import Invalid
from playbooks.formats import ace, archive, folders, headings, kayba, skills
from playbooks.formats.markdown import read_markdown
from playbooks.formats.outline import INCLUDE, Outline, outline_of
from playbooks.limits import MAX_ENTRY_CHARS, MAX_SECTION_CHARS, clean
from playbooks.text.files import parse_json, read_text

KNOWN = (
    "Known formats: ACE text, Kayba skillbook JSON, Markdown such as AGENTS.md or CLAUDE.md, "
    "SKILL.md (alone, in a folder or in a zip file) and Filmroom's JSON archive."
)

_JSON = re.compile(r'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[{"]|\]\s*$))')
_MARKDOWN = re.compile(r"^ {0,3}(?:#{1,6} |[-*+] |\d+[.)] |```|={3,}$)", re.MULTILINE)


def read_playbook(data: bytes, name: str = "") -> Outline:
    if data.startswith(folders.ZIP_MAGIC):
        return _checked(folders.read_zip(data, _read_member))
    try:
        text = read_text(data)
    except Invalid as error:
        raise Invalid(f"{error} {KNOWN}") from error
    return _checked(_read(text, name))


def read_playbook_folder(path: Path | str) -> Outline:
    return _checked(folders.read_folder(Path(path), _read_member))


def _read_member(text: str, name: str) -> Outline:
    return _read_prose(text, name) or read_markdown(text)


def _read(text: str, name: str) -> Outline:
    label = name or "The file"
    suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix
    if not text.strip():
        raise Invalid(f"{label} is empty.")
    if suffix in (".json", ".jsonl") or _JSON.match(text):
        try:
            document = clean(parse_json(text))
        except Invalid as error:
            raise Invalid(f"{label} cannot be read. {error} {KNOWN}") from error
        if archive.recognises(document):
            return outline_of(archive.read_archive(document))
        if kayba.recognises(document):
            return kayba.read_kayba(document)
    elif outline := _read_prose(text, name):
        return outline
    elif suffix in (".md", ".mdc", ".markdown") or (suffix in ("", ".txt") and _MARKDOWN.search(text)):
        return read_markdown(text)
    raise Invalid(f"{label} is not a playbook in a known format. {KNOWN}")


def _read_prose(text: str, name: str) -> Outline | None:
    if skills.recognises(text, name):
        return skills.read_skill(text, name)
    return ace.read_ace(text) if ace.recognises(text, name) else None


def _checked(outline: Outline) -> Outline:
    missing = [item.content for item in outline.items if item.kind == INCLUDE] + outline.mentions
    for name in dict.fromkeys(missing):
        outline.warnings.append(
            f"@{name} was not followed. Only Markdown and text inside an imported folder or zip file is."
        )
    outline.items = [item for item in outline.items if item.kind != INCLUDE]
    # JSON and YAML escapes can spell a NUL that the file's own text did not hold.
    fitted = {name: headings.split_overlong(clean(name)) for name in ["", *outline.sections]}
    for name, (_, rest) in fitted.items():
        if rest:
            outline.warnings.append(
                f"A section's name has at most {MAX_SECTION_CHARS} characters, so its entries start with "
                f"the rest of this one: {clean(name)}"
            )
    outline.sections = list(dict.fromkeys(section for section, _ in fitted.values() if section))
    for item in outline.items:
        item.summary = clean(item.summary)
        item.section, rest = fitted[item.section]
        if rest:
            item.content = f"{rest.removesuffix(':')}:\n{item.content}"
        if len(item.content) > MAX_ENTRY_CHARS:
            entry = item.key or repr(item.content[:40])
            raise Invalid(
                f"The entry {entry} has {len(item.content):,} characters; the limit is {MAX_ENTRY_CHARS:,}."
            )
    return outline
