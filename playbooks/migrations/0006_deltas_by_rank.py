from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("playbooks", "0005_page_indexes"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="delta",
            index=models.Index(fields=["playbook", "-rank", "id"], name="playbooks_d_playboo_b551da_idx"),
        ),
    ]
