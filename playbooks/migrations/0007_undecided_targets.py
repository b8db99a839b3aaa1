import django.contrib.postgres.indexes
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("playbooks", "0006_deltas_by_rank"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="delta",
            index=django.contrib.postgres.indexes.GinIndex(
                condition=models.Q(("status__in", ["pending", "stale"])),
                fastupdate=False,
                fields=["targets"],
                name="undecided_targets",
            ),
        ),
    ]
