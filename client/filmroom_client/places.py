"""What the client keeps on disk, readable by its user alone."""

import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs


def home() -> Path:
    chosen = os.environ.get("FILMROOM_CLIENT_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_state_path("filmroom-client")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def write(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace a file in one step, so that a reader, or a crash, finds the old or the new one whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    partial = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        partial.chmod(mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
