"""Signing in and joining."""

from typing import Any

from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, PasswordChangeView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from filmroom.accounts import people
from filmroom.web.pages import done, text
from playbooks.errors import Conflict, Invalid


class Login(LoginView):
    template_name = "accounts/login.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(nobody=not User.objects.exists(), **kwargs)


class ChangePassword(PasswordChangeView):
    template_name = "accounts/password.html"
    success_url = "/"

    def form_valid(self, form: Any) -> HttpResponse:
        super().form_valid(form)
        return done(self.request, "/", "Your password is changed.")


@require_http_methods(["GET", "POST"])
def join(request: HttpRequest, secret: str) -> HttpResponse:
    context: dict[str, Any] = {"invitation": people.get_invitation(secret)}
    if request.method == "POST":
        context["username"] = text(request.POST, "username")
        try:
            user = people.join(secret, context["username"], text(request.POST, "password"))
        except (Invalid, Conflict) as error:
            return render(request, "accounts/join.html", {**context, "error": error}, status=error.status)
        auth.login(request, user, backend="django.contrib.auth.backends.ModelBackend")
        return done(request, "/")
    return render(request, "accounts/join.html", context)
