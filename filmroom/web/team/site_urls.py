"""Below /site/."""

from django.urls import path

from filmroom.web.team import members, site_tokens
from filmroom.web.team.urls import BOTH

urlpatterns = [
    *(path(route, view, name=f"site_{name}") for route, view, name in BOTH),
    path("people/active/", members.set_active, name="site_set_active"),
    path("tokens/", site_tokens.token_list, name="site_tokens"),
    path("tokens/new/", site_tokens.create, name="site_create_token"),
    path("tokens/<int:token_id>/revoke/", site_tokens.revoke, name="site_revoke_token"),
]
