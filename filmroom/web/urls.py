from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, URLResolver, include, path

from filmroom.web import accounts

# Below /playbooks/<slug>/.
in_playbook: list[URLPattern | URLResolver] = [
    # Review
    # Evidence
    path("", include("filmroom.web.evidence.urls")),
    # Experiments
    # The gate
    # Settings
]

urlpatterns = [
    path("login/", accounts.Login.as_view(), name="login"),
    path("logout/", LogoutView.as_view(next_page="login"), name="logout"),
    path("password/", accounts.ChangePassword.as_view(), name="password"),
    path("join/<secret>/", accounts.join, name="join"),
    path("playbooks/<slug>/", include(in_playbook)),
]
