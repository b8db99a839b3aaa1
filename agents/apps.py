from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        from agents.tasks import wake
        from playbooks.jobs import job_queued

        job_queued.connect(wake)
