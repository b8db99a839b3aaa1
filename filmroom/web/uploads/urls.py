from django.urls import path

from filmroom.web.uploads import views

urlpatterns = [
    path("", views.start, name="uploads"),
    path("playbook/", views.receive_playbook, name="upload_playbook"),
    path("traces/", views.receive_traces, name="upload_traces"),
    path("<int:upload_id>/", views.show, name="upload"),
    path("<int:upload_id>/propose/", views.propose, name="upload_propose"),
    path("<int:upload_id>/reflect/", views.reflect, name="upload_reflect"),
    path("<int:upload_id>/discard/", views.discard, name="upload_discard"),
]
