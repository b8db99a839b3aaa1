from django.urls import URLPattern, URLResolver

# /healthz is answered by filmroom.runtime.health, ahead of the host check.
urlpatterns: list[URLPattern | URLResolver] = []
