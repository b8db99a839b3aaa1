import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("playbooks", "0011_rename_cache_id"),
    ]

    operations = [
        migrations.AddField(
            model_name="playbook",
            name="success_score",
            field=models.FloatField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="agent_version",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="run",
            name="cost",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="input_tokens",
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="output_tokens",
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="score_source",
            field=models.CharField(blank=True, max_length=8),
        ),
        migrations.AddField(
            model_name="run",
            name="seconds",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="started_at",
            field=models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AddField(
            model_name="run",
            name="title",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="run",
            name="user",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.RunSQL(
            # Deferred checks would otherwise be pending, and PostgreSQL would refuse to make the index.
            "SET CONSTRAINTS ALL IMMEDIATE; UPDATE playbooks_run SET started_at = created_at",
            migrations.RunSQL.noop,
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["playbook", "-started_at", "-id"], name="runs_by_time"),
        ),
    ]
