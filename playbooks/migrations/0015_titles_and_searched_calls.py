"""Give stored runs a title, and add their tool calls to the text that search reads."""

from typing import Any

from django.db import migrations

from playbooks.runs.rows import searched_calls
from playbooks.text.titles import write_title

AT_ONCE = 100  # A run's messages can take megabytes.

SET_TITLES = """
UPDATE playbooks_run SET title = given.title
FROM unnest(%s::bigint[], %s::text[]) AS given(run, title) WHERE id = given.run"""
ADD_CALLS = """
UPDATE playbooks_transcript SET search = search || given.calls
FROM unnest(%s::bigint[], %s::text[]) AS given(run, calls)
WHERE run_id = given.run AND given.calls <> '' AND right(search, length(given.calls)) <> given.calls"""


def fill(apps: Any, editor: Any) -> None:
    runs = apps.get_model("playbooks", "Run").objects.using(editor.connection.alias)
    ids = list(runs.filter(erased_at=None).order_by("pk").values_list("pk", flat=True))
    for start in range(0, len(ids), AT_ONCE):
        batch = runs.filter(pk__in=ids[start : start + AT_ONCE])
        rows = list(batch.values_list("pk", "task", "transcript__messages"))
        found = [pk for pk, _, _ in rows]
        with editor.connection.cursor() as cursor:
            cursor.execute(SET_TITLES, [found, [write_title(task, said or []) for _, task, said in rows]])
            cursor.execute(ADD_CALLS, [found, [searched_calls(said or []) for _, _, said in rows]])


class Migration(migrations.Migration):
    dependencies = [("playbooks", "0014_last_effect")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
