import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("playbooks", "0003_draws"),
    ]

    operations = [
        migrations.CreateModel(
            name="OpenTrace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("trace_id", models.CharField(max_length=32)),
                ("author", models.CharField(max_length=200)),
                ("role", models.CharField(max_length=12)),
                ("has_root", models.BooleanField(default=False)),
                ("size", models.BigIntegerField(default=0)),
                ("due_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(blank=True)),
                ("seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "playbook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="open_traces",
                        to="playbooks.playbook",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="playbooks.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TracePart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=40)),
                ("body", models.TextField()),
                (
                    "trace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parts",
                        to="intake.opentrace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(choices=[("playbook", "Playbook"), ("traces", "Traces")], max_length=8),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("reading", "Reading"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        default="waiting",
                        max_length=8,
                    ),
                ),
                ("author", models.CharField(max_length=200)),
                ("role", models.CharField(max_length=12)),
                (
                    "names",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=300), size=None
                    ),
                ),
                ("size", models.BigIntegerField()),
                ("bytes_read", models.BigIntegerField(default=0)),
                ("reports", models.JSONField(default=list)),
                (
                    "runs",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                ("choice", models.CharField(blank=True, max_length=8)),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "playbook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="uploads",
                        to="playbooks.playbook",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Piece",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("file", models.PositiveIntegerField()),
                ("data", models.BinaryField()),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="pieces", to="intake.upload"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="opentrace",
            index=models.Index(fields=["playbook", "due_at"], name="intake_open_playboo_80f386_idx"),
        ),
        migrations.AddIndex(
            model_name="opentrace",
            index=models.Index(fields=["playbook", "seen_at"], name="intake_open_playboo_3c0c89_idx"),
        ),
        migrations.AddConstraint(
            model_name="opentrace",
            constraint=models.UniqueConstraint(fields=("playbook", "trace_id"), name="one_row_per_trace"),
        ),
        migrations.AddConstraint(
            model_name="tracepart",
            constraint=models.UniqueConstraint(fields=("trace", "key"), name="a_part_counts_once"),
        ),
    ]
