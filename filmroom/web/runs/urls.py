from django.urls import path

from filmroom.web.runs import views

urlpatterns = [
    # A run's id may have slashes, so what acts on one comes before it in the path.
    path("runs/", views.run_list, name="runs"),
    path("runs/<path:run_id>/", views.run, name="run"),
    path("retry/", views.retry, name="retry"),
    path("progress/<path:run_id>/", views.progress, name="run_progress"),
    path("feedback/<path:run_id>/", views.feedback, name="feedback"),
    path("lesson/<path:run_id>/", views.lesson, name="lesson"),
    path("erase/<path:run_id>/", views.erase, name="erase_run"),
    path("overrule/<path:run_id>/<key>/", views.overrule, name="overrule"),
]
