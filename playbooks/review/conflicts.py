"""Combining two people's changes to one wording, field by field, so that neither undoes the other.

Nobody has read a combined wording, so it is never published by itself. The write is refused with `Overtaken`,
and the editor shows the combination to its author, who sends it again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from playbooks.errors import Conflict
from playbooks.models import Change, Entry, Playbook, Revision, Wording
from playbooks.review.drafts import Draft
from playbooks.text import diffs

Fields = Mapping[str, Any]

# What a person can change in an editor, and the editor's name for each.
LABELS = {
    "content": "text",
    "summary": "“Applies when”",
    "section": "section",
    "kind": "kind",
    "pinned": "pin",
}


@dataclass(frozen=True)
class Combined:
    """My wording, and the fields in which a change of mine has displaced one of theirs."""

    wording: Fields
    clashes: tuple[str, ...] = ()

    def taking(self, base: Fields, theirs: Fields) -> "Combined":
        """This wording, with what they changed of `base` too."""
        wording, clashes = dict(self.wording), list(self.clashes)
        for name, label in LABELS.items():
            if theirs[name] in (base[name], wording[name]):
                continue
            fits = wording[name] == base[name]
            if fits:
                wording[name] = theirs[name]
            elif name in ("content", "summary"):
                wording[name], fits = diffs.combine(base[name], theirs[name], wording[name])
            if not fits and label not in clashes:
                clashes.append(label)
        return Combined(wording, tuple(clashes))

    def rebased(self, bases: Sequence[Revision], live: Sequence[Entry]) -> "Combined":
        """This wording, with all that has happened to its entries since it was written against `bases`."""
        now = {entry.pk: entry.current for entry in live}
        pairs = [(base, now[base.entry_id]) for base in bases if base.entry_id in now]
        combined = self
        for base, current in pairs:
            combined = combined.taking(base.wording(), current.wording())
        # A merge of several entries loses its pin only when none of them has one any more.
        if self.wording["pinned"] and any(current.pinned for _, current in pairs):
            return Combined({**combined.wording, "pinned": True}, combined.clashes)
        return combined


class Overtaken(Conflict):
    """An entry changed after the author saw it. `combined` has both changes, to be sent against `live`."""

    def __init__(self, combined: Combined, live: Sequence[Entry], change: Change) -> None:
        super().__init__(describe(change))
        self.combined, self.live, self.change = combined, live, change


def require_current(playbook: Playbook, draft: Draft) -> None:
    """Raises `Overtaken` unless the draft's entries are still at the revisions that it names in `base`."""
    if not draft.base:
        return
    live = live_entries(playbook, draft.targets)
    bases = get_revisions(playbook, draft.base)
    if overtaken := find_overtaken(bases):
        mine = Combined(overlay(bases[0].wording(), draft))
        raise Overtaken(mine.rebased(bases, live), live, last_change(overtaken))


def overlay(wording: Fields, draft: Draft) -> dict[str, Any]:
    """The wording with the fields that the draft states."""
    stated = {name: value for name in LABELS if (value := getattr(draft, name)) is not None}
    if "content" in stated:  # Browsers send CRLF, which would count as a change to every line.
        stated["content"] = stated["content"].replace("\r\n", "\n")
    return {**wording, **stated}


def get_revisions(playbook: Playbook, ids: Sequence[int]) -> list[Revision]:
    """Those of these revisions that are the playbook's, in the order given, with their entries."""
    revisions = Revision.objects.filter(entry__playbook=playbook).select_related("entry")
    found = revisions.defer(*Wording.VECTORS).in_bulk(ids)
    return [found[pk] for pk in ids if pk in found]


def find_overtaken(bases: Sequence[Revision]) -> list[Entry]:
    return [base.entry for base in bases if base.entry.revision_id != base.pk]


def live_entries(playbook: Playbook, keys: Sequence[str]) -> list[Entry]:
    """Those of these entries and field rules that are still live, in the order given."""
    live = {e.key: e for e in playbook.entries.filter(key__in=keys, revision__isnull=False).worded()}
    return [live[key] for key in dict.fromkeys(keys) if key in live]


def last_change(entries: Sequence[Entry]) -> Change:
    changes = Change.objects.filter(entry__in=entries)
    return changes.select_related("release", "entry", "merged_into").latest("pk")


def describe(change: Change) -> str:
    did = "changed" if change.after_id else "removed"
    return f"{change.release.author} {did} {change.entry.key} first, in {change.release}."
