from django.apps import AppConfig


class FieldsConfig(AppConfig):
    name = "agents.gate.fields"
    label = "fields"
