import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("playbooks", "0003_draws"),
    ]

    operations = [
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "playbook",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="webhook",
                        serialize=False,
                        to="playbooks.playbook",
                    ),
                ),
                ("url", models.TextField()),
                ("secret", models.CharField(max_length=60)),
                ("site_url", models.TextField()),
                ("on_deltas", models.BooleanField(default=True)),
                ("on_releases", models.BooleanField(default=True)),
                ("quiet_minutes", models.PositiveIntegerField(default=15)),
                ("last_delta", models.BigIntegerField(default=0)),
                ("last_release", models.PositiveIntegerField(default=0)),
                ("deltas_told_at", models.DateTimeField(null=True)),
                ("releases_told_at", models.DateTimeField(null=True)),
                ("tried_at", models.DateTimeField(null=True)),
                ("tried_type", models.CharField(blank=True, max_length=40)),
                ("worked", models.BooleanField(default=False)),
                ("result", models.TextField(blank=True)),
            ],
        ),
    ]
