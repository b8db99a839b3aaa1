from collections import Counter
from itertools import count
from typing import Any

from django.db import migrations, models


def label_tokens(apps: Any, schema_editor: Any) -> None:
    """Tokens that share a name are all numbered, since nobody knows which of them wrote under it."""
    tokens = list(apps.get_model("accounts", "Token").objects.order_by("pk"))
    names = Counter(token.name for token in tokens)
    taken = set(names)
    for token in tokens:
        token.label = token.name
        if names[token.name] > 1:
            token.label = next(label for n in count(1) if (label := f"{token.name} #{n}") not in taken)
        taken.add(token.label)
        token.save(update_fields=["label"])


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_receipts")]

    operations = [
        migrations.AddField("token", "label", models.CharField(default="", max_length=120), False),
        migrations.RunPython(label_tokens, migrations.RunPython.noop),
        migrations.AlterField("token", "label", models.CharField(max_length=120, unique=True)),
    ]
