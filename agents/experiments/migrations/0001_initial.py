import django.contrib.postgres.fields
import django.db.models.deletion
import pgvector.django.vector
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("playbooks", "0003_draws"),
    ]

    operations = [
        migrations.CreateModel(
            name="Endpoint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.TextField()),
                ("token", models.TextField(blank=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "playbook",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="endpoint",
                        to="playbooks.playbook",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Experiment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        choices=[
                            ("offline", "Offline"),
                            ("online", "Online"),
                            ("eval", "Eval"),
                            ("trial", "Trial"),
                        ],
                        max_length=7,
                    ),
                ),
                ("options", models.JSONField()),
                ("task_ids", models.JSONField()),
                ("role_models", models.JSONField(default=dict)),
                ("estimate", models.JSONField(default=dict)),
                ("versions", models.JSONField(default=dict)),
                ("author", models.CharField(max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("capped", "Stopped at its cap"),
                        ],
                        default="queued",
                        max_length=9,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "batch",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="playbooks.batch",
                    ),
                ),
                ("deltas", models.ManyToManyField(related_name="trials", to="playbooks.delta")),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="playbooks.job",
                    ),
                ),
                (
                    "playbook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="experiments",
                        to="playbooks.playbook",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Arm",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("baseline", "Baseline"),
                            ("result", "Result"),
                            ("none", "No playbook"),
                            ("examples", "Raw examples"),
                            ("no_reflector", "No Reflector"),
                            ("rewrite", "Whole-playbook rewrite"),
                        ],
                        max_length=12,
                    ),
                ),
                ("title", models.CharField(max_length=100)),
                ("kept_step", models.PositiveIntegerField(null=True)),
                ("entries", models.PositiveIntegerField(default=0)),
                ("tokens", models.PositiveIntegerField(default=0)),
                (
                    "copy",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="playbooks.playbook",
                    ),
                ),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="arms",
                        to="experiments.experiment",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "split",
                    models.CharField(
                        choices=[("train", "Train"), ("val", "Val"), ("test", "Test")], max_length=5
                    ),
                ),
                ("input", models.TextField()),
                ("target", models.TextField(blank=True)),
                ("feedback", models.TextField(blank=True)),
                ("tools", models.JSONField(default=list)),
                ("tool_results", models.JSONField(default=list)),
                ("digest", models.CharField(db_index=True, max_length=32)),
                ("embedding", pgvector.django.vector.VectorField(null=True)),
                ("embedded_with", models.CharField(blank=True, max_length=300)),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="playbooks.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "phase",
                    models.CharField(
                        choices=[("train", "Train"), ("val", "Val"), ("test", "Test")], max_length=5
                    ),
                ),
                ("step", models.PositiveIntegerField(default=0)),
                ("round", models.PositiveSmallIntegerField(default=0)),
                ("release", models.PositiveIntegerField()),
                (
                    "served",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("context_tokens", models.PositiveIntegerField(default=0)),
                ("context_id", models.CharField(blank=True, max_length=36)),
                ("answer", models.TextField(blank=True)),
                ("reasoning", models.TextField(blank=True)),
                (
                    "cited",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), null=True, size=None
                    ),
                ),
                ("messages", models.JSONField(default=list)),
                ("error", models.TextField(blank=True)),
                ("success", models.BooleanField(default=False)),
                ("score", models.FloatField(default=0)),
                ("source", models.CharField(blank=True, max_length=8)),
                ("feedback", models.TextField(blank=True)),
                ("input_tokens", models.PositiveIntegerField(default=0)),
                ("output_tokens", models.PositiveIntegerField(default=0)),
                ("cost", models.DecimalField(decimal_places=8, max_digits=14, null=True)),
                ("fingerprint", models.CharField(blank=True, max_length=32)),
                ("reused", models.BooleanField(default=False)),
                ("learned", models.BooleanField(default=False)),
                ("learning_error", models.TextField(blank=True)),
                ("entries_after", models.PositiveIntegerField(null=True)),
                ("tokens_after", models.PositiveIntegerField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "arm",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attempts",
                        to="experiments.arm",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attempts",
                        to="experiments.task",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TaskSet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("grader", models.CharField(default="exact", max_length=40)),
                ("instructions", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "playbook",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="task_sets",
                        to="playbooks.playbook",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="task",
            name="task_set",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="tasks", to="experiments.taskset"
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="task_set",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="experiments",
                to="experiments.taskset",
            ),
        ),
        migrations.AddConstraint(
            model_name="arm",
            constraint=models.UniqueConstraint(fields=("experiment", "kind"), name="one_arm_per_kind"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                fields=("arm", "phase", "step", "task", "round"), name="one_attempt_per_place"
            ),
        ),
        migrations.AddConstraint(
            model_name="taskset",
            constraint=models.UniqueConstraint(fields=("playbook", "name"), name="one_task_set_per_name"),
        ),
        migrations.AddConstraint(
            model_name="taskset",
            constraint=models.UniqueConstraint(
                condition=models.Q(("playbook", None)), fields=("name",), name="one_shared_task_set_per_name"
            ),
        ),
    ]
