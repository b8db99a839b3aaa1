"""Installs PostgreSQL, pgvector and Valkey from conda-forge into the cache, once."""

import asyncio
import fcntl
import os
import subprocess
import sys
from pathlib import Path

from filmroom.runtime import places
from filmroom.runtime.errors import SetupError
from filmroom.runtime.processes import python, say

POSTGRES_MAJOR = "18"
PACKAGES = [f"postgresql {POSTGRES_MAJOR}.*", "pgvector >=0.8", "valkey-server >=8"]


def prefix() -> Path:
    return places.cache() / f"servers-{POSTGRES_MAJOR}"


def installed() -> bool:
    return (prefix() / "complete").exists()


def program(name: str) -> Path:
    if not installed():
        say(f"Downloading PostgreSQL, pgvector and Valkey (about 50 MB, once) into {places.cache()}")
        # Apart, so that the solver's memory is given back, and so that the umask lets `nobody` read.
        done = subprocess.run(python(__name__), stdout=subprocess.PIPE, text=True, umask=0o022)
        if not installed():
            raise SetupError(
                f"Could not install the servers into {places.cache()}: {' '.join(done.stdout.split())}. "
                "Check the network and FILMROOM_CACHE, or set DATABASE_URL and REDIS_URL."
            )
    return prefix() / "bin" / name


async def _download() -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=places.cache() / "index")
    records = await rattler.solve(
        ["conda-forge"], PACKAGES, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    say(f"Fetching {len(records)} packages")
    await rattler.install(
        records, prefix(), cache_dir=places.cache() / "packages", show_progress=sys.stderr.isatty()
    )


def _install() -> None:
    places.cache().mkdir(parents=True, exist_ok=True)
    with (places.cache() / "install.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed():
            asyncio.run(_download())
            (prefix() / "complete").touch()


if __name__ == "__main__":
    try:
        _install()
    except Exception as error:  # The solver's and the installer's errors share no base class.
        print(error, flush=True)
        os._exit(1)
