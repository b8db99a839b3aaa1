import django.contrib.postgres.indexes
import django.db.models.expressions
import django.db.models.fields.json
import django.db.models.functions.comparison
import django.db.models.functions.math
import django.db.models.functions.text
from django.contrib.postgres.operations import TrigramExtension
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("playbooks", "0004_erased_runs"),
    ]

    operations = [
        TrigramExtension(),
        migrations.RemoveIndex(
            model_name="evidence",
            name="playbooks_e_entry_i_b0ccae_idx",
        ),
        migrations.AddIndex(
            model_name="context",
            index=models.Index(
                condition=models.Q(("detail__has_key", "fault")),
                fields=["playbook", "created_at"],
                name="gate_faults",
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("playbook"),
                models.Case(models.When(effect_verdict="unclear", then=1), default=0),
                models.OrderBy(
                    django.db.models.expressions.CombinedExpression(
                        django.db.models.functions.math.Abs(
                            django.db.models.functions.comparison.Cast(
                                django.db.models.fields.json.KeyTextTransform("estimate", "effect"),
                                models.FloatField(),
                            )
                        ),
                        "/",
                        django.db.models.expressions.CombinedExpression(
                            django.db.models.expressions.CombinedExpression(
                                django.db.models.functions.comparison.Cast(
                                    django.db.models.fields.json.KeyTextTransform("high", "effect"),
                                    models.FloatField(),
                                ),
                                "-",
                                django.db.models.functions.comparison.Cast(
                                    django.db.models.fields.json.KeyTextTransform("low", "effect"),
                                    models.FloatField(),
                                ),
                            ),
                            "+",
                            models.Value(0.001),
                        ),
                    ),
                    descending=True,
                ),
                models.F("id"),
                condition=models.Q(
                    ("effect__has_key", "low"), ("effect_verdict__in", ("helps", "hurts", "unclear"))
                ),
                name="clearest_effects",
            ),
        ),
        migrations.AddIndex(
            model_name="evidence",
            index=models.Index(
                fields=["entry", "-run"], include=("served", "cited"), name="evidence_by_entry"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["playbook", "source"], name="playbooks_r_playboo_de6a37_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=django.contrib.postgres.indexes.GinIndex(fields=["tags"], name="runs_by_tag"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=django.contrib.postgres.indexes.GinIndex(
                django.contrib.postgres.indexes.OpClass(
                    django.db.models.functions.text.Upper("task"), "gin_trgm_ops"
                ),
                name="runs_by_task_text",
            ),
        ),
        migrations.AddIndex(
            model_name="transcript",
            index=django.contrib.postgres.indexes.GinIndex(
                fields=["search"], name="transcripts_by_text", opclasses=["gin_trgm_ops"]
            ),
        ),
    ]
