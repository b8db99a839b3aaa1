import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("playbooks", "0007_undecided_targets"),
    ]

    operations = [
        migrations.AddField(
            model_name="playbook",
            name="incarnation",
            field=models.UUIDField(default=uuid.uuid4, editable=False),
        ),
    ]
