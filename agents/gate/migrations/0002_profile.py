from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gate", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="gatesettings",
            name="profile",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.DeleteModel(
            name="TaskVector",
        ),
    ]
