from django.urls import path

from filmroom.api.root import api, unknown_route

# /healthz is answered by filmroom.runtime.health, ahead of the host check.
urlpatterns = [
    path("api/v1/", api.urls),
    path("api/v1/<path:rest>", unknown_route),
]
