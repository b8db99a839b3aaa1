"""Signing and sending, as the Standard Webhooks specification lays down."""

import base64
import hmac
import json
import time
import uuid
from typing import Any

from django.utils import timezone

from playbooks import outbound
from playbooks.actors import Actor
from playbooks.errors import Invalid
from playbooks.models import Job
from playbooks.privacy import scrub
from playbooks.text import excerpt
from playbooks.webhooks import messages
from playbooks.webhooks.models import Webhook

SECRET_PREFIX = "whsec_"


def deliver_job(job: Job) -> dict[str, Any]:
    """Each try has the same id, by which a receiver knows a repeat. The worker spaces the tries."""
    hook = Webhook.objects.filter(playbook=job.playbook, playbook__parent=None).first()
    return {"status": _send(hook, job.args["id"], job.args["body"])} if hook else {}


def show_setback(job: Job) -> None:
    retry_note = "" if job.status == Job.Status.FAILED else " It will be tried again."
    _record(job.playbook_id, job.args["body"]["type"], False, job.error + retry_note)


def send_test(hook: Webhook, actor: Actor) -> None:
    """A test is sent at once and never retried, since someone is waiting to see the result."""
    actor.require("manage")
    body = messages.connection_test(hook, actor.name)
    try:
        _send(hook, f"msg_{uuid.uuid4().hex}", body)
    except (Invalid, outbound.Unreachable) as error:
        _record(hook.pk, body["type"], False, str(error))


def _send(hook: Webhook, id_: str, body: dict[str, Any]) -> int:
    data, now = json.dumps(body).encode(), str(int(time.time()))
    key = base64.b64decode(hook.secret.removeprefix(SECRET_PREFIX))
    signature = base64.b64encode(hmac.digest(key, f"{id_}.{now}.".encode() + data, "sha256")).decode()
    headers = {"webhook-id": id_, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
    answer = outbound.post(hook.url, data, headers)
    said = excerpt(scrub(hook.playbook, answer.body[:1000].decode(errors="replace")), 120)
    result = f"{hook} answered {answer.status}" + (f": {said}" if said else ".")
    if answer.status in (408, 429) or answer.status >= 500:
        raise outbound.Unreachable(result)
    if not 200 <= answer.status < 300:
        raise Invalid(result + (" Redirects are not followed." if answer.status < 400 else ""))
    _record(hook.pk, body["type"], True, result)
    return answer.status


def _record(pk: int, type_: str, worked: bool, result: str) -> None:
    Webhook.objects.filter(pk=pk).update(
        tried_at=timezone.now(), tried_type=type_, worked=worked, result=result
    )
