"""Signing in and joining."""

import secrets
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, PasswordChangeView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_http_methods

from filmroom.accounts import invitations, throttle
from filmroom.accounts.models import hash_secret
from filmroom.web.accounts.forms import JoinForm
from filmroom.web.pages import done, url
from filmroom.web.repeats import once
from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, TooMany
from playbooks.models import Playbook

KNOWN_BROWSER = "known_browser"
KNOWN_FOR = timedelta(days=365)


class Login(LoginView):
    template_name = "accounts/login.html"
    http_method_names = ["get", "head", "post"]

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        typed = self.get_form()["username"].value() or ""
        return super().get_context_data(username=typed, nobody=not User.objects.exists(), **kwargs)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        # The name is normalised as the form will do it, so that another spelling gets no fresh allowance.
        username = self.get_form()["username"]
        name = str(username.field.to_python(username.value()))
        browser = request.get_signed_cookie(KNOWN_BROWSER, None, salt=hash_secret(name), max_age=KNOWN_FOR)
        limits = throttle.allowances(name, throttle.client_address(request), browser)
        try:
            counted = throttle.begin(limits)
        except TooMany as error:
            context = self.get_context_data(form=None, throttled=error)
            return self.render_to_response(
                context, status=error.status, headers={"Retry-After": error.facts["retry_after"]}
            )
        response = super().post(request, *args, **kwargs)
        if response.status_code == 302:
            throttle.succeed(limits, counted)
            _remember_browser(response, name)
        return response


@method_decorator(once, name="post")
class ChangePassword(PasswordChangeView):
    template_name = "accounts/password.html"
    http_method_names = ["get", "head", "post"]
    success_url = "/"

    def form_valid(self, form: Any) -> HttpResponse:
        super().form_valid(form)
        audit.record(None, Actor(form.user.username, "viewer"), "password", "Changed their own password")
        return done(self.request, "/", "Your password is changed.")


@require_http_methods(["GET", "HEAD", "POST"])
@once
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = invitations.get_invitation(secret)
    context: dict[str, Any] = {"invitation": invitation}
    if isinstance(request.user, User):
        if request.method != "POST":
            context["present_role"] = invitations.equal_or_higher_role(request.user, invitation)
            return render(request, "accounts/accept.html", context)
        invitations.accept(secret, request.user)
        there = url("playbook", invitation.playbook) if invitation.playbook else "/"
        return done(request, there, f"You are now {invitation.role}.")
    if request.method != "POST":
        return render(request, "accounts/join.html", context)
    sent = JoinForm.read(request.POST).cleaned_data
    try:
        user = invitations.join(secret, sent["username"], sent["password"])
    except (Invalid, Conflict) as error:
        context |= {"username": sent["username"], "error": error}
        return render(request, "accounts/join.html", context, status=error.status)
    auth.login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    response = done(request, _first_page(invitation.playbook))
    _remember_browser(response, user.username)
    return response


def _first_page(invited_to: Playbook | None) -> str:
    """Where a site has nothing but the sample, a newcomer starts at its overview."""
    playbooks = list(Playbook.objects.filter(parent=None)[:2])
    if invited_to is None and len(playbooks) == 1 and playbooks[0].is_sample:
        return url("playbook", playbooks[0])
    return "/"


def _remember_browser(response: HttpResponse, username: str) -> None:
    response.set_signed_cookie(
        KNOWN_BROWSER,
        secrets.token_hex(16),
        salt=hash_secret(username),
        max_age=KNOWN_FOR,
        path=settings.LOGIN_URL,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
