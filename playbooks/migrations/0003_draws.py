from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("playbooks", "0002_job_crashes"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="draw",
            field=models.UUIDField(null=True),
        ),
        migrations.AddIndex(
            model_name="evidence",
            index=models.Index(
                condition=models.Q(("verdict", ""), _negated=True),
                fields=["entry", "verdict", "-run"],
                name="judged_evidence",
            ),
        ),
    ]
