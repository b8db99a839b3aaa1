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
            name="Filtering",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ref", models.CharField(max_length=16, unique=True)),
                ("tool", models.CharField(max_length=200)),
                (
                    "omitted",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("tokens_in", models.PositiveIntegerField()),
                ("lossless_tokens", models.IntegerField()),
                ("dropped_tokens", models.IntegerField()),
                ("shadow_tokens", models.IntegerField(default=0)),
                ("scorer_cost", models.FloatField(default=0)),
                ("faulted", models.BooleanField(default=False)),
                ("missed", models.BooleanField(default=False)),
                (
                    "wanted",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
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
        ),
        migrations.CreateModel(
            name="FieldTraining",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(max_length=32)),
                ("learned", models.JSONField()),
                ("report", models.JSONField(default=dict)),
                (
                    "playbook",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="playbooks.playbook"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Payload",
            fields=[
                (
                    "filtering",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="payload",
                        serialize=False,
                        to="fields.filtering",
                    ),
                ),
                ("body", models.TextField()),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.AddIndex(
            model_name="filtering",
            index=models.Index(fields=["playbook", "created_at"], name="fields_filt_playboo_77139d_idx"),
        ),
    ]
