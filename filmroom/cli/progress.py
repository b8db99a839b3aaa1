"""Progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yields a function that takes (done, total), and perhaps a new label. Only a terminal shows the bar."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(escape(label), total=None)

        def advance(done: int, total: int | None, label: str = label) -> None:
            progress.update(task, completed=done, total=total, description=escape(label))

        yield advance
