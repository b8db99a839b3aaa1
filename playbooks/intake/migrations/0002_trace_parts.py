from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("intake", "0001_initial"),
        ("playbooks", "0003_draws"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="opentrace",
            name="intake_open_playboo_80f386_idx",
        ),
        migrations.RemoveField(
            model_name="opentrace",
            name="has_root",
        ),
        migrations.AddField(
            model_name="opentrace",
            name="is_closed",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="tracepart",
            name="is_event",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="tracepart",
            name="parent",
            field=models.CharField(blank=True, max_length=16),
        ),
        migrations.AddIndex(
            model_name="opentrace",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="traces_to_assemble"
            ),
        ),
    ]
