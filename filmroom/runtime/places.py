"""Where an installation keeps its files, and where its servers listen."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from filmroom.runtime.errors import SetupError

DATABASE = "filmroom"  # The embedded database's name, and its owner's.


def is_root() -> bool:
    return os.geteuid() == 0


def home() -> Path:
    default = "/var/lib/filmroom" if is_root() else platformdirs.user_data_dir("filmroom")
    return Path(os.environ.get("FILMROOM_HOME") or default).expanduser().resolve()


def cache() -> Path:
    # Not under /root: PostgreSQL runs as `nobody`, who must be able to reach its programs.
    default = "/var/cache/filmroom" if is_root() else platformdirs.user_cache_dir("filmroom")
    return Path(os.environ.get("FILMROOM_CACHE") or default).expanduser().resolve()


def in_home(name: str = "") -> Path:
    """The home, or a folder in it, created private if it is missing."""
    try:
        for folder in (home(), home() / name):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(
            f"Cannot create {error.filename}: {error.strerror}. Set FILMROOM_HOME to a folder you can write."
        ) from error
    return folder


def log_file(name: str) -> Path:
    return in_home("logs") / f"{name}.log"


def sockets(server: str) -> Path:
    """A socket's path is limited to about 100 bytes, so it cannot lie in the home or in TMPDIR."""
    digest = hashlib.sha256(os.fsencode(home())).hexdigest()[:16]
    return Path(f"/tmp/filmroom-{os.geteuid()}-{digest}-{server}")


def database_url() -> str:
    folder = str(sockets("postgres") / "socket").replace("/", "%2F")
    return os.environ.get("DATABASE_URL") or f"postgresql://{DATABASE}@{folder}:5432/{DATABASE}"


def redis_url() -> str:
    return os.environ.get("REDIS_URL") or f"unix://{sockets('valkey')}/socket"


def secret_key() -> str:
    if key := os.environ.get("FILMROOM_SECRET_KEY"):
        return key
    path = in_home() / "secret_key"
    if not path.exists():
        # Linking a finished file means that processes starting together agree on one whole key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()
