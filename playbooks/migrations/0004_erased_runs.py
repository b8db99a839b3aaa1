from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("playbooks", "0003_draws"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="erased_at",
            field=models.DateTimeField(null=True),
        ),
    ]
