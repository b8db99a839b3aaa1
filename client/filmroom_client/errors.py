"""How a request fails, and where the client says so."""

import logging

# Without a handler of its own, so that Python shows warnings even where logging is not set up.
log = logging.getLogger("filmroom_client")


class FilmroomError(Exception):
    pass


class Unavailable(FilmroomError):
    """No usable answer came. The same request may work later."""


class Refused(FilmroomError):
    """Filmroom answered, and said no."""

    def __init__(self, status: int, detail: str, field: str | None = None) -> None:
        super().__init__(status, detail, field)
        self.status, self.detail, self.field = status, detail, field

    def __str__(self) -> str:
        return self.detail
