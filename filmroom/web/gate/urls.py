from django.urls import path

from filmroom.web.gate import views

urlpatterns = [
    path("gate/", views.overview, name="gate"),
    path("gate/preview/", views.preview, name="gate_preview"),
    path("gate/threshold/", views.set_threshold, name="gate_threshold"),
    path("gate/save/", views.save, name="gate_save"),
]
