from django.urls import URLPattern, URLResolver, include, path

from filmroom.web.home import views as home

# Below /playbooks/<slug>/.
in_playbook: list[URLPattern | URLResolver] = [
    path("", include("filmroom.web.overview.urls")),
    path("connect/", home.connect, name="connect"),
    path("inbox/", include("filmroom.web.inbox.urls")),
    path("", include("filmroom.web.problems.urls")),
    path("", include("filmroom.web.entries.urls")),
    path("", include("filmroom.web.runs.urls")),
    path("", include("filmroom.web.releases.urls")),
    path("replays/", include("filmroom.web.replays.urls")),
    path("problems/", include("filmroom.web.labels.urls")),
    path("import/", include("filmroom.web.uploads.urls")),
    path("", include("filmroom.web.evidence.urls")),
    path("", include("filmroom.web.experiments.urls")),
    path("", include("filmroom.web.gate.urls")),
    path("gate/fields/", include("filmroom.web.fields.urls")),
    path("", include("filmroom.web.settings.urls")),
    path("settings/", include("filmroom.web.team.urls")),
]

urlpatterns = [
    path("", home.home, name="home"),
    path("new/", home.create, name="create_playbook"),
    path("sample/", home.load_sample, name="load_sample"),
    path("", include("filmroom.web.accounts.urls")),
    path("site/", include("filmroom.web.team.site_urls")),
    path("playbooks/<slug>/", include(in_playbook)),
]
