import uuid

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import pgvector.django.vector
from django.db import migrations, models
from pgvector.django import VectorExtension


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        VectorExtension(),
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=300)),
                ("author", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("actor", models.CharField(max_length=200)),
                ("action", models.CharField(max_length=24)),
                ("summary", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.CharField(max_length=200)),
                ("release", models.PositiveIntegerField(null=True)),
                ("task", models.TextField(blank=True)),
                (
                    "tags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=120), default=list, size=None
                    ),
                ),
                ("model", models.CharField(blank=True, max_length=200)),
                (
                    "cited",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), null=True, size=None
                    ),
                ),
                ("message_count", models.PositiveIntegerField(default=0)),
                ("success", models.BooleanField(null=True)),
                ("source", models.CharField(blank=True, max_length=8)),
                ("score", models.FloatField(null=True)),
                ("feedback", models.TextField(blank=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("reflecting", "Reflecting"),
                            ("reflected", "Reflected"),
                            ("skipped", "Skipped"),
                            ("failed", "Failed"),
                        ],
                        max_length=12,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                ("version", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Delta",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("section", models.CharField(blank=True, max_length=200)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("rule", "Rule"),
                            ("code", "Code"),
                            ("troubleshooting", "Troubleshooting"),
                            ("document", "Document"),
                        ],
                        default="rule",
                        max_length=16,
                    ),
                ),
                ("summary", models.TextField(blank=True)),
                ("content", models.TextField(blank=True)),
                ("pinned", models.BooleanField(default=False)),
                ("rule", models.JSONField(blank=True, null=True)),
                ("digest", models.CharField(max_length=32)),
                ("opening", models.JSONField(default=dict)),
                ("embedding", pgvector.django.vector.VectorField(null=True)),
                ("summary_embedding", pgvector.django.vector.VectorField(null=True)),
                ("embedded_with", models.CharField(blank=True, max_length=300)),
                (
                    "op",
                    models.CharField(
                        choices=[
                            ("add", "Add"),
                            ("revise", "Revise"),
                            ("merge", "Merge"),
                            ("remove", "Remove"),
                            ("field_rule", "Field Rule"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "targets",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=120), default=list, size=None
                    ),
                ),
                (
                    "base",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                ("key", models.CharField(blank=True, max_length=120)),
                ("rationale", models.TextField(blank=True)),
                ("detail", models.JSONField(default=dict)),
                ("original", models.TextField(blank=True)),
                ("fingerprint", models.CharField(max_length=32)),
                ("search", models.TextField(blank=True)),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("curator", "Curator"),
                            ("upkeep", "Upkeep"),
                            ("person", "Person"),
                            ("api", "API"),
                            ("import", "Import"),
                            ("experiment", "Experiment"),
                            ("sample", "Sample"),
                        ],
                        max_length=12,
                    ),
                ),
                ("author", models.CharField(max_length=200)),
                ("editor", models.CharField(blank=True, max_length=200)),
                ("version", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("stale", "Stale"),
                            ("merged", "Merged"),
                            ("deleted", "Deleted"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("support", models.PositiveIntegerField(default=0)),
                ("verified", models.PositiveIntegerField(default=0)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("rank", models.FloatField(default=0)),
                ("marks", models.JSONField(default=list)),
                ("group", models.BigIntegerField(null=True)),
                ("refined_version", models.PositiveIntegerField(default=0)),
                (
                    "batch",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="deltas",
                        to="playbooks.batch",
                    ),
                ),
                (
                    "merged_into",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="parts",
                        to="playbooks.delta",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("author", models.CharField(max_length=200)),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "delta",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="comments",
                        to="playbooks.delta",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=120)),
                ("is_field_rule", models.BooleanField(default=False)),
                ("source", models.CharField(blank=True, max_length=300)),
                ("opening", models.JSONField(default=dict)),
                ("served", models.BigIntegerField(default=0)),
                ("cited", models.BigIntegerField(default=0)),
                ("helpful", models.BigIntegerField(default=0)),
                ("harmful", models.BigIntegerField(default=0)),
                ("effect", models.JSONField(default=dict)),
                ("effect_verdict", models.CharField(default="unmeasured", max_length=12)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "merged_into",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="absorbed",
                        to="playbooks.entry",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="delta",
            name="contradicts",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="playbooks.entry",
            ),
        ),
        migrations.AddField(
            model_name="delta",
            name="entry",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="playbooks.entry",
            ),
        ),
        migrations.AddField(
            model_name="delta",
            name="decision",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="deltas",
                to="playbooks.event",
            ),
        ),
        migrations.CreateModel(
            name="Playbook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.SlugField(max_length=64, unique=True)),
                ("name", models.CharField(max_length=120)),
                ("description", models.TextField(blank=True)),
                ("guidance", models.TextField(blank=True)),
                ("sections", models.JSONField(blank=True, default=list)),
                (
                    "token_budget",
                    models.PositiveIntegerField(
                        default=32000, validators=[django.core.validators.MinValueValidator(1)]
                    ),
                ),
                (
                    "max_entries",
                    models.PositiveIntegerField(
                        blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)]
                    ),
                ),
                (
                    "selection",
                    models.CharField(
                        choices=[("auto", "Auto"), ("full", "Full"), ("preload", "Preload")],
                        default="auto",
                        max_length=8,
                    ),
                ),
                (
                    "withhold_rate",
                    models.FloatField(
                        default=0,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(0.5),
                        ],
                    ),
                ),
                ("reflect", models.BooleanField(default=True)),
                ("forbid_self_approval", models.BooleanField(default=False)),
                ("redact_personal", models.BooleanField(default=False)),
                (
                    "daily_cap",
                    models.FloatField(
                        blank=True, null=True, validators=[django.core.validators.MinValueValidator(0)]
                    ),
                ),
                (
                    "retention_days",
                    models.PositiveIntegerField(
                        blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)]
                    ),
                ),
                ("release", models.PositiveIntegerField(default=0)),
                ("tokens", models.PositiveIntegerField(default=0)),
                ("entry_count", models.PositiveIntegerField(default=0)),
                ("next_key", models.PositiveBigIntegerField(default=1)),
                ("is_sample", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("models", models.JSONField(blank=True, default=dict)),
                (
                    "parent",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="copies",
                        to="playbooks.playbook",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="event",
            name="playbook",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="events",
                to="playbooks.playbook",
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="playbook",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="entries", to="playbooks.playbook"
            ),
        ),
        migrations.AddField(
            model_name="delta",
            name="playbook",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="deltas", to="playbooks.playbook"
            ),
        ),
        migrations.CreateModel(
            name="Context",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("release", models.PositiveIntegerField()),
                ("task", models.TextField(blank=True)),
                (
                    "served",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                (
                    "withheld",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                ("withhold_rate", models.FloatField(default=0)),
                ("tokens", models.PositiveIntegerField(default=0)),
                ("mode", models.CharField(blank=True, max_length=12)),
                ("detail", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "playbook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="contexts",
                        to="playbooks.playbook",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="batch",
            name="playbook",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="batches", to="playbooks.playbook"
            ),
        ),
        migrations.CreateModel(
            name="Release",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("author", models.CharField(max_length=200)),
                ("summary", models.TextField()),
                ("sections", models.JSONField(default=list)),
                ("tokens", models.PositiveIntegerField()),
                ("entry_count", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "playbook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="releases",
                        to="playbooks.playbook",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="event",
            name="release",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="playbooks.release",
            ),
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("section", models.CharField(blank=True, max_length=200)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("rule", "Rule"),
                            ("code", "Code"),
                            ("troubleshooting", "Troubleshooting"),
                            ("document", "Document"),
                        ],
                        default="rule",
                        max_length=16,
                    ),
                ),
                ("summary", models.TextField(blank=True)),
                ("content", models.TextField(blank=True)),
                ("pinned", models.BooleanField(default=False)),
                ("rule", models.JSONField(blank=True, null=True)),
                ("digest", models.CharField(max_length=32)),
                ("opening", models.JSONField(default=dict)),
                ("embedding", pgvector.django.vector.VectorField(null=True)),
                ("summary_embedding", pgvector.django.vector.VectorField(null=True)),
                ("embedded_with", models.CharField(blank=True, max_length=300)),
                ("tokens", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "delta",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="revisions",
                        to="playbooks.delta",
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="playbooks.entry",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="entry",
            name="revision",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="live_entry",
                to="playbooks.revision",
            ),
        ),
        migrations.CreateModel(
            name="Change",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "delta",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="changes",
                        to="playbooks.delta",
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="playbooks.entry",
                    ),
                ),
                (
                    "merged_into",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="playbooks.entry",
                    ),
                ),
                (
                    "release",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="playbooks.release",
                    ),
                ),
                (
                    "after",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="playbooks.revision",
                    ),
                ),
                (
                    "before",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="playbooks.revision",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Transcript",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="transcript",
                        serialize=False,
                        to="playbooks.run",
                    ),
                ),
                ("messages", models.JSONField()),
                ("tools", models.JSONField(default=list)),
                ("search", models.TextField(blank=True)),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="context",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="runs",
                to="playbooks.context",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="playbook",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="playbooks.playbook"
            ),
        ),
        migrations.CreateModel(
            name="Reflection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveIntegerField()),
                ("diagnosis", models.TextField()),
                ("lessons", models.JSONField(default=list)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("condensed", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now=True)),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reflection",
                        to="playbooks.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Evidence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("served", models.BooleanField(default=False)),
                ("withheld", models.BooleanField(default=False)),
                ("withhold_rate", models.FloatField(default=0)),
                ("cited", models.BooleanField(default=False)),
                (
                    "verdict",
                    models.CharField(
                        blank=True,
                        choices=[("helpful", "Helpful"), ("harmful", "Harmful"), ("neutral", "Neutral")],
                        max_length=8,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                (
                    "model_verdict",
                    models.CharField(
                        blank=True,
                        choices=[("helpful", "Helpful"), ("harmful", "Harmful"), ("neutral", "Neutral")],
                        max_length=8,
                    ),
                ),
                ("overruled_by", models.CharField(blank=True, max_length=200)),
                (
                    "entry",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="evidence",
                        to="playbooks.entry",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="playbooks.revision",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="evidence",
                        to="playbooks.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Support",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "lines",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.PositiveIntegerField(), default=list, size=None
                    ),
                ),
                ("by_person", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "delta",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="own_support",
                        to="playbooks.delta",
                    ),
                ),
                (
                    "holder",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="held_support",
                        to="playbooks.delta",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="supports",
                        to="playbooks.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=32)),
                ("key", models.CharField(blank=True, max_length=100)),
                ("args", models.JSONField(default=dict)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                        max_length=8,
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("run_after", models.DateTimeField(default=django.utils.timezone.now)),
                ("error", models.TextField(blank=True)),
                ("result", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="children",
                        to="playbooks.job",
                    ),
                ),
                (
                    "playbook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="playbooks.playbook",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["status", "run_after"], name="playbooks_j_status_bfc5af_idx"),
                    models.Index(fields=["playbook", "kind", "key"], name="playbooks_j_playboo_3bf389_idx"),
                ],
            },
        ),
        migrations.AddIndex(
            model_name="delta",
            index=models.Index(
                fields=["playbook", "status", "-rank", "id"], name="playbooks_d_playboo_d27018_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="delta",
            index=models.Index(fields=["playbook", "fingerprint"], name="playbooks_d_playboo_0a6251_idx"),
        ),
        migrations.AddIndex(
            model_name="delta",
            index=models.Index(fields=["embedded_with"], name="playbooks_d_embedde_10916f_idx"),
        ),
        migrations.AddConstraint(
            model_name="delta",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("op__in", ["add", "field_rule"]), ("targets__len", 0)),
                    models.Q(("op", "revise"), ("targets__len", 1)),
                    models.Q(("op", "merge"), ("targets__len__gte", 2)),
                    models.Q(("op", "remove"), ("targets__len__gte", 1)),
                    _connector="OR",
                ),
                name="targets_suit_the_op",
            ),
        ),
        migrations.AddIndex(
            model_name="context",
            index=models.Index(fields=["playbook", "created_at"], name="playbooks_c_playboo_490794_idx"),
        ),
        migrations.AddConstraint(
            model_name="release",
            constraint=models.UniqueConstraint(fields=("playbook", "number"), name="one_release_per_number"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["playbook", "actor", "-id"], name="playbooks_e_playboo_0a520f_idx"),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(fields=["digest"], name="playbooks_r_digest_1cb060_idx"),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(fields=["embedded_with"], name="playbooks_r_embedde_8a5438_idx"),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.UniqueConstraint(fields=("playbook", "key"), name="one_entry_per_key"),
        ),
        migrations.AddConstraint(
            model_name="change",
            constraint=models.UniqueConstraint(fields=("release", "entry"), name="one_change_per_entry"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["playbook", "-id"], name="playbooks_r_playboo_61001a_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["playbook", "status"], name="playbooks_r_playboo_740ee4_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["playbook", "created_at"], name="playbooks_r_playboo_2130df_idx"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("playbook", "public_id"), name="one_run_per_id"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("source", ""), ("success", None)),
                    models.Q(
                        ("source__in", ["label", "check", "human", "model"]), ("success__isnull", False)
                    ),
                    _connector="OR",
                ),
                name="an_outcome_has_a_source",
            ),
        ),
        migrations.AddIndex(
            model_name="evidence",
            index=models.Index(fields=["entry", "-run"], name="playbooks_e_entry_i_b0ccae_idx"),
        ),
        migrations.AddConstraint(
            model_name="evidence",
            constraint=models.UniqueConstraint(fields=("run", "entry"), name="a_run_counts_once"),
        ),
        migrations.AddConstraint(
            model_name="support",
            constraint=models.UniqueConstraint(fields=("delta", "run"), name="a_run_supports_once"),
        ),
    ]
