from django.urls import path

from filmroom.web.replays import views

urlpatterns = [
    path("", views.overview, name="replays"),
    path("check/", views.check_release, name="replay_check"),
    path("estimate/", views.estimate, name="replay_estimate"),
    path("save/", views.save, name="replay_save"),
    path("<int:replay_id>/", views.detail, name="replay"),
    path("<int:replay_id>/panel/", views.panel, name="replay_panel"),
    path("<int:replay_id>/cancel/", views.cancel, name="replay_cancel"),
]
