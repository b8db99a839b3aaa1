"""Making outside text fit to store."""

from typing import Any

from django.conf import settings

from playbooks.limits import clean
from playbooks.models import Playbook
from playbooks.text.redaction import redact


def scrub(playbook: Playbook, value: Any) -> Any:
    """Text or JSON without NULs or secrets and, if the playbook asks, without personal details."""
    return redact(clean(value), personal=playbook.redact_personal, secret=settings.SECRET_KEY.encode())
