"""Kayba skillbooks: `bullets`, `skills`, and schema 2 with `issue` and `insight`."""

from typing import Any

from playbooks.errors import Invalid
from playbooks.formats.outline import Item, Outline, infer_kind, one_line, trim


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(_skills(document), dict | list)


def read_kayba(document: dict[str, Any]) -> Outline:
    skills = _skills(document)
    outline = Outline("kayba")
    removed = []
    for key, skill in skills.items() if isinstance(skills, dict) else (("", skill) for skill in skills):
        if not isinstance(skill, dict):
            raise Invalid(f"The skill {key or skill!r:.60} is not a JSON object.")
        key = _text(skill, "id") or key
        if skill.get("active") in (False, "false") or _text(skill, "status").lower() not in ("", "active"):
            removed.append(key)
        else:
            outline.add(_item(key, skill))
    if removed:
        outline.warnings.append(f"Left out, as the file marks them removed: {', '.join(removed)}.")
    return outline


def _skills(document: dict[str, Any]) -> Any:
    return document.get("skills", document.get("bullets"))


def _item(key: str, skill: dict[str, Any]) -> Item:
    section, issue = one_line(_text(skill, "section")), _text(skill, "issue")
    # An insight such as "Offer a return label" is wrong advice without the issue that it answers.
    content = _text(skill, "content") or ": ".join(
        filter(None, [issue.rstrip(".:"), _text(skill, "insight")])
    )
    return Item(
        content,
        section,
        key,
        infer_kind(section, content),
        summary=one_line(issue),
        helpful=_count(key, skill, "helpful"),
        harmful=_count(key, skill, "harmful"),
        cited=_count(key, skill, "used"),
    )


def _text(skill: dict[str, Any], field: str) -> str:
    return trim(str(skill.get(field) or ""))


def _count(key: str, skill: dict[str, Any], counter: str) -> int:
    value = skill.get(f"{counter}_count", skill.get(counter)) or 0
    digits = str(value).removesuffix(".0")
    if not digits.isdecimal() or len(digits) > 9:
        raise Invalid(
            f"The `{counter}` count of {key} is {value!r:.40}, not a whole number from 0 to a billion."
        )
    return int(digits)
