from django.urls import path

from filmroom.web.fields import panel, rules

urlpatterns = [
    path("", rules.overview, name="field_rules"),
    path("tool/", rules.tool, name="field_tool"),  # By query, since a tool's name can be anything.
    path("propose/", rules.propose, name="field_propose"),
    path("<key>/remove/", rules.remove, name="field_remove"),
    path("deltas/<int:delta_id>/replay/", panel.replay, name="field_replay"),
    path("deltas/<int:delta_id>/paths/", panel.paths_form, name="field_paths"),
    path("deltas/<int:delta_id>/paths/save/", panel.save_paths, name="field_paths_save"),
]
