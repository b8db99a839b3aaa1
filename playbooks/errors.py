"""What the rules refuse. Each door shows the message as it is, so it must name the cause."""

from typing import Any


class Refused(Exception):
    status = 400

    def __init__(self, message: str, **facts: Any) -> None:
        super().__init__(message)
        self.facts = facts


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    """Someone else got there first."""

    status = 409


class NeedsConfirmation(Conflict):
    """The collapse guard stopped a release; `facts["lost"]` lists what would go."""


class TooLarge(Refused):
    status = 413


class Invalid(Refused):
    status = 422


class TooMany(Refused):
    status = 429
