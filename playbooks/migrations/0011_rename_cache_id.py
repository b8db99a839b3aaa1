import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    """Only the Python name changes. The column stays as it is."""

    dependencies = [("playbooks", "0010_expected")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    "playbook",
                    "incarnation",
                    models.UUIDField(db_column="incarnation", default=uuid.uuid4, editable=False),
                ),
                migrations.RenameField("playbook", "incarnation", "cache_id"),
            ]
        )
    ]
