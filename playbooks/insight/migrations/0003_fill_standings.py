from django.db import migrations

FILL = """
INSERT INTO insight_standing (entry_id, summary_id, cells, runs, helpful, harmful, judged, verified, wasted)
SELECT e.id, s.playbook_id, coalesce(cells, '{}'), coalesce((total -> 0)::bigint, 0),
    coalesce((total -> 1)::bigint, 0), coalesce((total -> 2)::bigint, 0),
    coalesce((total -> 1)::bigint + (total -> 2)::bigint, 0), coalesce((total -> 3)::bigint, 0),
    coalesce(passed_over::bigint * r.tokens, 0)
FROM insight_summary s CROSS JOIN LATERAL (
    SELECT * FROM jsonb_each(s.figures -> 'cells') AS c (id, cells)
    FULL JOIN jsonb_each(s.figures -> 'totals') AS t (id, total) USING (id)
    FULL JOIN jsonb_each(s.figures -> 'passed_over') AS p (id, passed_over) USING (id)
) stored
JOIN playbooks_entry e ON e.id = stored.id::bigint JOIN playbooks_revision r ON r.id = e.revision_id"""
STRIP = "UPDATE insight_summary SET figures = figures - 'cells' - 'totals' - 'passed_over'"


class Migration(migrations.Migration):
    dependencies = [("insight", "0002_standings_and_totals")]

    operations = [
        migrations.RunSQL([FILL, STRIP], ["DELETE FROM insight_standing", "DELETE FROM insight_summary"])
    ]
