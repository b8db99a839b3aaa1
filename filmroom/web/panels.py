"""Where the gate, evidence and experiments add their panels to the delta card and the run page."""

from collections.abc import Callable, Sequence
from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from filmroom.web.fields import panel as field_rule
from filmroom.web.gate import views
from filmroom.web.inbox import trials

# A template, and a function from (request, delta or run) to its context, or to None for no panel.
Panel = tuple[str, Callable[[HttpRequest, Any], dict[str, Any] | None]]

DELTA_BODY: list[Panel] = [("fields/delta.html", field_rule.body)]  # Below the diff.
DELTA_ASIDE: list[Panel] = [(trials.PANEL, trials.panel)]
RUN_ASIDE: list[Panel] = [("gate/run_panel.html", views.run_panel)]


def render_panels(panels: Sequence[Panel], request: HttpRequest, subject: Any) -> list[SafeString]:
    contexts = ((template, provide(request, subject)) for template, provide in panels)
    return [
        render_to_string(template, context, request) for template, context in contexts if context is not None
    ]
