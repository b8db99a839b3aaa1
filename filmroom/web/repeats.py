"""A form that is sent twice happens once: the second send waits for the first, and gets its answer.

A send is known by its key together with what it holds. `site.js` gives each htmx request a key, and
`{% csrf_token %}` puts one in each plain form. A post with no key is never taken for a repeat.
"""

import base64
import functools
import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet
from django.http import HttpRequest, HttpResponse
from django.template.response import SimpleTemplateResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from agents.locks import wait_for_lock
from filmroom.accounts.models import Receipt, hash_secret

HEADER = "Idempotency-Key"
FIELD = "idempotency_key"
KEPT_FOR = timedelta(hours=1)


def once(view: Callable[..., Any]) -> Callable[..., HttpResponse]:
    """Only a success is remembered, so a form that was refused can be sent again as it is."""

    @functools.wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        key = request.method == "POST" and (request.headers.get(HEADER) or request.POST.get(FIELD))
        if not key:
            return view(request, *args, **kwargs)
        # An answer can hold a new token, so it is encrypted with a secret that only the same send yields.
        secret = _derive_secret(request, key)
        digest, cipher = hash_secret(secret), Fernet(secret)
        # This is a lock and not a transaction, because some views call a model.
        with wait_for_lock(f"form:{digest}"):
            if receipt := Receipt.objects.filter(digest=digest).first():
                return HttpResponse(**json.loads(cipher.decrypt(receipt.answer)))
            response = view(request, *args, **kwargs)
            if isinstance(response, SimpleTemplateResponse):  # Django's own views leave this until later.
                response.render()
            if response.status_code < 400:
                Receipt.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
                Receipt.objects.create(digest=digest, answer=cipher.encrypt(_serialize(response)).decode())
            return response

    return guarded


def _derive_secret(request: HttpRequest, key: str) -> str:
    files = [(file.name, file.size) for name in request.FILES for file in request.FILES.getlist(name)]
    sent = [key, request.user.pk, request.get_full_path(), sorted(request.POST.lists()), files]
    signature = salted_hmac("repeated-form", json.dumps(sent), algorithm="sha256")
    return base64.urlsafe_b64encode(signature.digest()).decode()


def _serialize(response: HttpResponse) -> bytes:
    answer = {"status": response.status_code, "headers": dict(response.headers), "content": response.text}
    return json.dumps(answer).encode()
