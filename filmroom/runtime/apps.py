from importlib import import_module

from django.apps import AppConfig


class RuntimeConfig(AppConfig):
    name = "filmroom.runtime"

    def ready(self) -> None:
        # Here rather than in filmroom/__init__.py, which `--help` and the keepers import too.
        import_module("filmroom.celery")
