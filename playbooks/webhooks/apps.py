from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "playbooks.webhooks"

    def ready(self) -> None:
        from playbooks.models.rollouts import production_moved
        from playbooks.webhooks.news import announce_move

        production_moved.connect(announce_move)
