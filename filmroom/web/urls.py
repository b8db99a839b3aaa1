from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, URLResolver, include, path

from filmroom.web import accounts, editing, entries, gate, home, releases, runs, settings

# Below /playbooks/<slug>/.
in_playbook: list[URLPattern | URLResolver] = [
    # Review
    path("", home.front, name="playbook"),
    path("connect/", home.connect, name="connect"),
    path("inbox/", include("filmroom.web.inbox.urls")),
    path("entries/", entries.entries, name="entries"),
    path("entries/<key>/", entries.entry, name="entry"),
    path("edit/", editing.form, name="entry_form"),
    path("edit/save/", editing.save, name="entry_save"),
    path("edit/change/", editing.change, name="entry_change"),
    path("try/", entries.try_task, name="try"),
    path("try/result/", entries.try_result, name="try_result"),
    # A run's id may have slashes, so what acts on one comes before it in the path.
    path("runs/", runs.run_list, name="runs"),
    path("runs/<path:run_id>/", runs.run, name="run"),
    path("retry/", runs.retry, name="retry"),
    path("progress/<path:run_id>/", runs.progress, name="run_progress"),
    path("feedback/<path:run_id>/", runs.feedback, name="feedback"),
    path("lesson/<path:run_id>/", runs.lesson, name="lesson"),
    path("erase/<path:run_id>/", runs.erase, name="erase_run"),
    path("overrule/<path:run_id>/<key>/", runs.overrule, name="overrule"),
    path("releases/", releases.history, name="releases"),
    path("releases/compare/", releases.compare, name="compare"),
    path("releases/<int:number>/", releases.release, name="release"),
    path("releases/<int:number>/download/", releases.download, name="download"),
    path("releases/<int:number>/preview/", releases.rollback_preview, name="rollback_preview"),
    path("releases/<int:number>/rollback/", releases.rollback, name="rollback"),
    # Files in
    path("import/", include("filmroom.web.uploads")),
    # Evidence
    path("", include("filmroom.web.evidence.urls")),
    # Experiments
    path("", include("filmroom.web.experiments.urls")),
    # The gate
    path("gate/", gate.overview, name="gate"),
    path("gate/preview/", gate.preview, name="gate_preview"),
    path("gate/threshold/", gate.set_threshold, name="gate_threshold"),
    path("gate/save/", gate.save, name="gate_save"),
    path("gate/fields/", include("filmroom.web.fields.urls")),
    # Settings
    path("settings/", settings.general, name="settings"),
    path("settings/save/", settings.save, name="settings_save"),
    path("settings/test/<role>/", settings.test_model, name="test_model"),
    path("settings/delete/", settings.delete, name="delete_playbook"),
    path("settings/webhook/", include("filmroom.web.webhook")),
    path("settings/tokens/", settings.token_list, name="tokens"),
    path("settings/tokens/new/", settings.create_token, name="create_token"),
    path("settings/tokens/<int:token_id>/revoke/", settings.revoke_token, name="revoke_token"),
    path("settings/", include("filmroom.web.team.urls")),
]

urlpatterns = [
    path("", home.home, name="home"),
    path("new/", home.create, name="create_playbook"),
    path("sample/", home.load_sample, name="load_sample"),
    path("login/", accounts.Login.as_view(), name="login"),
    path("logout/", LogoutView.as_view(next_page="login"), name="logout"),
    path("password/", accounts.ChangePassword.as_view(), name="password"),
    path("join/<secret>/", accounts.join, name="join"),
    path("site/", include("filmroom.web.team.site_urls")),
    path("playbooks/<slug>/", include(in_playbook)),
]
