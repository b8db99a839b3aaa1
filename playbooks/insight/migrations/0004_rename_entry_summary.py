from django.db import migrations, models


class Migration(migrations.Migration):
    """Only Python names change. The table stays as it is."""

    dependencies = [("insight", "0003_fill_standings")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("Standing", "insight_standing"),
                migrations.RenameModel("Standing", "EntrySummary"),
                migrations.AlterField(
                    "EntrySummary",
                    "entry",
                    models.OneToOneField(
                        "playbooks.entry", models.CASCADE, primary_key=True, related_name="+", serialize=False
                    ),
                ),
                migrations.AlterField(
                    "EntrySummary",
                    "summary",
                    models.ForeignKey(
                        "insight.summary", models.CASCADE, db_index=False, related_name="entry_summaries"
                    ),
                ),
            ]
        )
    ]
