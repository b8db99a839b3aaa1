"""Connect an agent to Filmroom: fetch its context, filter its tools' results, report its runs."""

from filmroom_client.aio import AsyncFilmroom, AsyncRun
from filmroom_client.blocking import Filmroom, Run
from filmroom_client.errors import FilmroomError, Refused, Unavailable
from filmroom_client.values import Context, Filtered, Receipt

__all__ = [
    "AsyncFilmroom",
    "AsyncRun",
    "Context",
    "Filmroom",
    "FilmroomError",
    "Filtered",
    "Receipt",
    "Refused",
    "Run",
    "Unavailable",
]
