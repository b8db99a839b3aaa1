from django.urls import path

from filmroom.web.overview import housekeeping, views

urlpatterns = [
    path("", views.overview, name="playbook"),
    path("dashboard/", views.dashboard, name="dashboard"),
    path("housekeeping/", housekeeping.page, name="housekeeping"),
]
