from django.urls import path

from filmroom.web.releases import rollout, views

urlpatterns = [
    path("rollout/", rollout.overview, name="rollout"),
    path("rollout/promote/", rollout.promote, name="promote"),
    path("releases/", views.history, name="releases"),
    path("releases/compare/", views.compare, name="compare"),
    path("releases/<int:number>/", views.release, name="release"),
    path("releases/<int:number>/download/", views.download, name="download"),
    path("releases/<int:number>/preview/", views.rollback_preview, name="rollback_preview"),
    path("releases/<int:number>/rollback/", views.rollback, name="rollback"),
    path("releases/<int:number>/take-back/<key>/", views.take_back, name="take_back"),
    path("releases/<int:number>/restore/<key>/", views.restore, name="restore_entry"),
]
