import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("playbooks", "0002_job_crashes"),
    ]

    operations = [
        migrations.CreateModel(
            name="GateSettings",
            fields=[
                (
                    "playbook",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="playbooks.playbook",
                    ),
                ),
                (
                    "scorer",
                    models.CharField(
                        choices=[("local", "Local"), ("jev", "Jev")], default="local", max_length=8
                    ),
                ),
                (
                    "preload_threshold",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                    ),
                ),
                (
                    "field_threshold",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                    ),
                ),
                ("shadow", models.BooleanField(default=False)),
                ("model", models.CharField(blank=True, max_length=200)),
                (
                    "input_price",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                    ),
                ),
                ("prompt_cache", models.BooleanField(default=True)),
            ],
        ),
        migrations.CreateModel(
            name="TaskVector",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="playbooks.run",
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
                ("vector", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Training",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("embedded_with", models.CharField(max_length=300)),
                ("source", models.CharField(max_length=32)),
                ("arrays", models.BinaryField()),
                ("report", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "playbook",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="playbooks.playbook"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Fetch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("tokens", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "context",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="fetches",
                        to="playbooks.context",
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="playbooks.entry"
                    ),
                ),
                (
                    "playbook",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="playbooks.playbook",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["playbook", "created_at"], name="gate_fetch_playboo_938340_idx")
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("context", "entry"), name="a_context_misses_once")
                ],
            },
        ),
    ]
