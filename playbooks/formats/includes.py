"""Joining a folder's Markdown files, where a line such as `@docs/git.md` stands for another of them."""

import posixpath
from dataclasses import replace
from pathlib import PurePosixPath

from playbooks.errors import TooLarge
from playbooks.formats import headings
from playbooks.formats.outline import INCLUDE, Outline

MAX_DEPTH = 20
MAX_INCLUDED_ENTRIES = 200_000

# Agents apply a file of one of these names only to the folder that it is in.
_INSTRUCTIONS = {"agents.md", "claude.md", "claude.local.md", "gemini.md"}

Files = dict[PurePosixPath, Outline]


def join_files(files: Files, root: PurePosixPath, outline: Outline) -> None:
    """Add each file's entries once: where another file includes it, or else on its own."""
    reached: set[PurePosixPath] = set()
    placed: set[tuple[PurePosixPath, str]] = set()

    def place(path: PurePosixPath, above: str, trail: tuple[PurePosixPath, ...]) -> None:
        if path in trail or (path, above) in placed:
            return
        if len(trail) > MAX_DEPTH or (trail and len(outline.items) > MAX_INCLUDED_ENTRIES):
            raise TooLarge(f"The files include each other too deeply or too often, at {path}.")
        placed.add((path, above))
        reached.add(path)
        for name in files[path].sections:
            outline.add_section(headings.join(above, name))
        for item in files[path].items:
            section = headings.join(above, item.section)
            if item.kind != INCLUDE or (target := _target(path, item.content)) not in files:
                outline.add(replace(item, section=section))
            elif _is_spliced(path, target):
                place(target, section, (*trail, path))

    included: set[PurePosixPath] = set()
    for path, part in files.items():
        outline.warnings += [f"{path.relative_to(root)}: {warning}" for warning in part.warnings]
        outline.mentions += [name for name in part.mentions if _target(path, name) not in files]
        targets = (_target(path, item.content) for item in part.items if item.kind == INCLUDE)
        included.update(target for target in targets if _is_spliced(path, target))
    for path in sorted(files, key=lambda path: path in included):
        if path not in reached:
            place(path, _scope(path.relative_to(root)), ())


def _target(path: PurePosixPath, written: str) -> PurePosixPath:
    """Only ever looked up among the files that were read, so it cannot lead out of the folder."""
    return PurePosixPath(posixpath.normpath(path.parent / written))


def _is_spliced(path: PurePosixPath, target: PurePosixPath) -> bool:
    """Another folder's AGENTS.md has a scope of its own, and is read under that."""
    return target.name.lower() not in _INSTRUCTIONS or target.parent == path.parent


def _scope(path: PurePosixPath) -> str:
    folder = path.parent.parent if path.parent.name == ".claude" else path.parent
    if path.name.lower() not in _INSTRUCTIONS or not folder.parts:
        return ""
    return f"Only for files in `{' '.join(str(folder).split())}/`"
