"""Tokens saved for the command line and its hooks, outside any project."""

from pathlib import Path

from filmroom_client import places


def save(url: str, playbook: str, token: str) -> Path:
    places.write(_file(url, playbook), token.encode())
    return _file(url, playbook)


def saved(url: str, playbook: str) -> str | None:
    try:
        return _file(url, playbook).read_text()
    except FileNotFoundError:
        return None


def _file(url: str, playbook: str) -> Path:
    return places.home() / "tokens" / places.digest(f"{url} {playbook}")
