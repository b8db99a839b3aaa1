import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("insight", "0001_initial"),
        ("playbooks", "0005_page_indexes"),
    ]

    operations = [
        migrations.CreateModel(
            name="DayTotal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=40)),
                ("day", models.DateTimeField()),
                ("until", models.DateTimeField()),
                ("sums", models.JSONField()),
                (
                    "playbook",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="playbooks.playbook",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("playbook", "name", "day"), name="one_total_a_day")
                ],
            },
        ),
        migrations.CreateModel(
            name="Standing",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="standing",
                        serialize=False,
                        to="playbooks.entry",
                    ),
                ),
                ("cells", models.JSONField()),
                ("runs", models.BigIntegerField()),
                ("helpful", models.BigIntegerField()),
                ("harmful", models.BigIntegerField()),
                ("judged", models.BigIntegerField()),
                ("verified", models.BigIntegerField()),
                ("wasted", models.BigIntegerField()),
                (
                    "summary",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="standings",
                        to="insight.summary",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("runs__gt", 0)),
                        fields=["summary", "-judged", "-runs", "entry"],
                        name="most_judged",
                    ),
                    models.Index(
                        condition=models.Q(("runs__gt", 0)),
                        fields=["summary", "-harmful", "helpful", "entry"],
                        name="most_harmful",
                    ),
                    models.Index(
                        condition=models.Q(("runs__gt", 0)),
                        fields=["summary", "-helpful", "harmful", "entry"],
                        name="most_helpful",
                    ),
                    models.Index(
                        condition=models.Q(("runs__gt", 0)),
                        fields=["summary", "-runs", "entry"],
                        name="most_used",
                    ),
                    models.Index(
                        condition=models.Q(("wasted__gt", 0)),
                        fields=["summary", "-wasted", "entry"],
                        name="most_wasted",
                    ),
                ],
            },
        ),
    ]
