"""Below a playbook's settings/."""

from django.urls import path

from filmroom.web.team import members, trail

BOTH = [
    ("people/", members.members, "people"),
    ("people/invite/", members.invite, "invite"),
    ("people/uninvite/", members.uninvite, "uninvite"),
    ("people/role/", members.set_role, "set_role"),
    ("audit/", trail.trail, "audit"),
    ("audit/csv/", trail.download, "audit_csv"),
]

urlpatterns = [path(route, view, name=name) for route, view, name in BOTH]
