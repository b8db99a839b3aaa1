"""Adding the hooks to a project's settings, and taking them out, with everything else left as it is."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filmroom_client import places

# Seconds. Claude Code allows SessionEnd hooks 1.5 unless they ask for more.
EVENTS = {"UserPromptSubmit": 15, "SessionEnd": 5}


def settings_file(project: Path, shared: bool) -> Path:
    return project / ".claude" / ("settings.json" if shared else "settings.local.json")


def install(project: Path, playbook: str, url: str, shared: bool, options: Sequence[str] = ()) -> Path:
    # A shared file is read on other machines, where only the name on PATH can be right.
    program = ["filmroom-client"] if shared else [sys.executable, "-P", "-m", "filmroom_client"]
    command = shlex.join([*program, "claude-code", "hook", playbook, "--url", url, *options])
    path, other = settings_file(project, shared), settings_file(project, not shared)
    if _drop_ours(_read(other), playbook):
        raise ValueError(
            f"{other} has hooks for {playbook} already. Uninstall them first, or they run twice."
        )
    settings = _read(path)
    _drop_ours(settings, playbook)
    for event, seconds in EVENTS.items():
        group = {"hooks": [{"type": "command", "command": command, "timeout": seconds}]}
        settings.setdefault("hooks", {}).setdefault(event, []).append(group)
    _write(path, settings)
    return path


def uninstall(project: Path, playbook: str) -> list[Path]:
    found = {path: _read(path) for path in (settings_file(project, False), settings_file(project, True))}
    changed = [path for path, settings in found.items() if _drop_ours(settings, playbook)]
    for path in changed:
        _write(path, found[path])
    return changed


def _drop_ours(settings: dict[str, Any], playbook: str) -> bool:
    hooks, dropped = settings.get("hooks", {}), False
    for event in EVENTS:
        for group in list(hooks.get(event, [])):
            theirs = [hook for hook in group.get("hooks", []) if not _is_ours(hook, playbook)]
            if theirs == group.get("hooks", []):
                continue
            group["hooks"], dropped = theirs, True
            if not theirs:
                hooks[event].remove(group)
            if not hooks[event]:
                del hooks[event]
    if dropped and not hooks:
        del settings["hooks"]
    return dropped


def _is_ours(hook: Any, playbook: str) -> bool:
    command = hook.get("command") if isinstance(hook, dict) else None
    return f"client claude-code hook {playbook} " in f"{command} "


def _read(path: Path) -> dict[str, Any]:
    data = path.read_bytes() if path.exists() else b""
    try:
        settings = json.loads(data) if data.strip() else {}
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON, so nothing was changed: {error}.") from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not all(_are_groups(hooks.get(event, [])) for event in EVENTS):
        raise ValueError(f"{path} is not laid out as Claude Code's settings are, so nothing was changed.")
    return dict(settings)


def _are_groups(groups: Any) -> bool:
    return isinstance(groups, list) and all(
        isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups
    )


def _write(path: Path, settings: dict[str, Any]) -> None:
    path = path.resolve()  # Settings are often a link into a repository of dotfiles.
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o644
    places.write(path, (json.dumps(settings, indent=2, ensure_ascii=False) + "\n").encode(), mode)
