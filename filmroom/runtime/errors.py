from playbooks.errors import Refused


class SetupError(Refused):
    """The installation cannot do its work. The message gives the cause and, where known, the cure."""

    status = 503


def upload_not_stored(error: OSError) -> SetupError:
    return SetupError(
        f"The server could not store the upload in its temporary folder ({error.strerror}). "
        "Send it again once TMPDIR has room."
    )


def cause_of(error: Exception) -> str | None:
    """One line for whoever ran a command, or None for a bug, which keeps its traceback."""
    import psycopg
    from django.db import InterfaceError, OperationalError

    if isinstance(error, Refused):
        cause = str(error)
    elif isinstance(error, OperationalError | InterfaceError | psycopg.OperationalError):
        cause = f"The database failed: {error} (`filmroom doctor` may tell more)"
    elif isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    else:
        return None
    return " ".join(line.strip() for line in cause.splitlines())
