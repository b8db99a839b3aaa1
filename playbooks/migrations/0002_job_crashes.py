from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("playbooks", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="crashes",
            field=models.PositiveIntegerField(default=0),
        ),
    ]
