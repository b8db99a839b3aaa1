from django.db import migrations, models

import playbooks.models.runs


class Migration(migrations.Migration):
    dependencies = [
        ("playbooks", "0008_incarnation"),
    ]

    operations = [
        migrations.AlterField(
            model_name="context",
            name="served",
            field=playbooks.models.runs.IdArray(base_field=models.BigIntegerField(), default=list, size=None),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("erased_at__isnull", False)), fields=["id"], name="erased_runs"
            ),
        ),
    ]
