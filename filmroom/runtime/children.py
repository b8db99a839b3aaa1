"""What the supervisor's child processes run."""

import os
import sys

import django

from filmroom.runtime import programs
from filmroom.runtime.errors import cause_of
from filmroom.runtime.processes import say
from filmroom.runtime.serve import web, worker


def load_embedding_model() -> None:
    from django.conf import settings

    from playbooks.text import embeddings

    say(f"Loading the embedding model {settings.FILMROOM_EMBEDDING_MODEL} (downloaded the first time)")
    try:
        embeddings.load()
    except Exception as error:  # Whatever the hub or the runtime raised, most pages work without the model.
        say(f"Warning: the embedding model did not load, and search by meaning needs it: {error}")


def prepare(demo: bool) -> None:
    """Print the path that creates the first admin, if one is needed.

    A process of its own, so that the supervisor does not carry Django and the model for ever.
    """
    from agents.llm.spending import uncapped_notice
    from filmroom.accounts.invitations import first_admin_path
    from filmroom.runtime.database import migrated

    with migrated():
        load_embedding_model()
        if demo:
            from filmroom.sample import load_sample

            say("Loading the sample playbook")
            load_sample()
        if notice := uncapped_notice():
            say(f"Warning: {notice}")
        print(first_admin_path() or "")


def download() -> None:
    """Fetch all that a first start would, for building an image."""
    from playbooks.text import embeddings

    programs.program("postgres")
    embeddings.load()


def main(role: str, *arguments: str) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "filmroom.settings"
    django.setup()
    if role == "web":
        web.run(int(arguments[0]))
    elif role == "worker":
        worker.run()
    elif role == "download":
        download()
    else:
        prepare(demo="demo" in arguments)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        if cause := cause_of(error):
            sys.exit(f"Error: {cause}")
        raise
