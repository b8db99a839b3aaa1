"""A form that edits stored values names the values that it showed, so it changes only what its author did.

The page prints `stamp(values)` in a hidden field called `seen`, and the view writes only `changes(...)`.
A post without `seen` writes all that it holds.
"""

import hashlib
import re
from collections.abc import Collection, Mapping
from typing import Any

from filmroom.web.forms import Form
from playbooks.errors import Conflict
from playbooks.text import excerpt


class Clash(Conflict):
    """Two people changed one field. Sending `facts["seen"]` as a further `seen` overrules the first."""


def stamp(values: Mapping[str, Any]) -> str:
    return " ".join(f"{name}:{_digest(value)}" for name, value in values.items())


def changes(form: Form, current: Mapping[str, Any], *, stated: Collection[str] = ()) -> dict[str, Any]:
    """The form's values that its author changed, of those named in `current`. Call it under the write's lock.

    A field in `stated` is the point of the form, so it counts as changed even if it was left as shown.
    """
    seen = _read_stamps(form)
    sent = {name: value for name, value in form.cleaned_data.items() if name in current}
    changed = {name: sent[name] for name in sent if name in stated or seen.get(name) != _digest(sent[name])}
    differing = {name: current[name] for name in changed if _digest(changed[name]) != _digest(current[name])}
    require_unchanged(form, differing)
    return changed


def require_unchanged(form: Form, current: Mapping[str, Any]) -> None:
    """Refuse if the page showed another value than the current one, for any of these."""
    seen = _read_stamps(form)
    theirs = {name: value for name, value in current.items() if seen.get(name) not in (None, _digest(value))}
    if theirs:
        told = ", and ".join(f"{_label(form, name)} is {_describe(value)}" for name, value in theirs.items())
        raise Clash(f"Not saved. This changed after you opened the page: {told}.", seen=stamp(current))


def _read_stamps(form: Form) -> dict[str, str]:
    """Where a field is named twice, the later stamp holds."""
    stamps = " ".join(form.data.getlist("seen")).split()  # type: ignore[attr-defined]
    return {name: value for name, _, value in (each.partition(":") for each in stamps)}


def _digest(value: Any) -> str:
    """Equal for a stored value and for what a browser sends back when nobody touched its field."""
    if isinstance(value, int | float):
        value = str(value).removesuffix(".0")
    return hashlib.sha256(re.sub(r"\r\n?", "\n", value or "").strip().encode()).hexdigest()[:12]


def _label(form: Form, name: str) -> str:
    return f"“{form[name].label if name in form.fields else name}”"


def _describe(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "empty" if value in (None, "") else f"“{excerpt(str(value), 300)}”"
