"""Version 0.1.0 counted a run once for each part of a merged entry that it had. It counts once in all."""

from django.db import migrations

RECOUNT = """
WITH RECURSIVE families (survivor, member) AS (
    SELECT merged_into_id, merged_into_id FROM playbooks_entry WHERE merged_into_id IS NOT NULL
    UNION SELECT survivor, id FROM families JOIN playbooks_entry ON merged_into_id = member
), runs AS (
    SELECT survivor, bool_or(served) AS served, bool_or(cited) AS cited, (array_agg(
        verdict ORDER BY overruled_by <> '' DESC, verdict = 'harmful' DESC, verdict = 'helpful' DESC
    ))[1] AS verdict
    FROM families JOIN playbooks_evidence ON entry_id = member GROUP BY survivor, run_id
), counts (survivor, served, cited, helpful, harmful) AS (
    SELECT survivor, served::int, cited::int, (verdict = 'helpful')::int, (verdict = 'harmful')::int FROM runs
    UNION ALL SELECT survivor, (opening ->> 'served')::bigint, (opening ->> 'cited')::bigint,
        (opening ->> 'helpful')::bigint, (opening ->> 'harmful')::bigint
    FROM families JOIN playbooks_entry ON id = member
)
UPDATE playbooks_entry SET (served, cited, helpful, harmful) = (n.served, n.cited, n.helpful, n.harmful)
FROM (
    SELECT survivor, coalesce(sum(served), 0) AS served, coalesce(sum(cited), 0) AS cited,
        coalesce(sum(helpful), 0) AS helpful, coalesce(sum(harmful), 0) AS harmful
    FROM counts GROUP BY survivor
) n WHERE id = n.survivor"""


class Migration(migrations.Migration):
    dependencies = [("playbooks", "0018_problems")]

    operations = [migrations.RunSQL(RECOUNT, migrations.RunSQL.noop)]
