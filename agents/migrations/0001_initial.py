import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("playbooks", "0002_job_crashes"),
    ]

    operations = [
        migrations.CreateModel(
            name="ModelCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("role", models.CharField(max_length=40)),
                ("model", models.TextField()),
                ("input_tokens", models.PositiveIntegerField(default=0)),
                ("output_tokens", models.PositiveIntegerField(default=0)),
                ("cache_read_tokens", models.PositiveIntegerField(default=0)),
                ("cache_write_tokens", models.PositiveIntegerField(default=0)),
                ("cost", models.DecimalField(decimal_places=8, max_digits=14, null=True)),
                ("seconds", models.FloatField(null=True)),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
                ("label", models.CharField(blank=True, max_length=100)),
                ("step", models.CharField(blank=True, max_length=200)),
                ("reserved", models.DecimalField(decimal_places=8, max_digits=14, null=True)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("reply", models.TextField(blank=True)),
                (
                    "playbook",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="model_calls",
                        to="playbooks.playbook",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="model_calls",
                        to="playbooks.run",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["playbook", "created_at"], name="agents_mode_playboo_3bef9b_idx"),
                    models.Index(fields=["label", "fingerprint"], name="agents_mode_label_f43326_idx"),
                ],
            },
        ),
    ]
