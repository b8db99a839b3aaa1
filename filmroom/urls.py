from django.urls import include, path

from filmroom.api.root import api, unknown_route
from filmroom.web import errors

# /healthz is answered by filmroom.runtime.health, ahead of the host check.
urlpatterns = [
    path("api/v1/", api.urls),
    path("api/v1/<path:rest>", unknown_route),
    path("", include("filmroom.web.urls")),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
