from playbooks.errors import Refused


class SetupError(Refused):
    """The installation cannot do its work. The message gives the cause and, where known, the cure."""

    status = 503
