"""Renames a scan's standing to its status."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("quality_app", "0004_keep_failures_open"),
    ]

    operations = [
        migrations.RenameField(
            model_name="scan",
            old_name="standing",
            new_name="status",
        ),
        migrations.RenameField(
            model_name="scan",
            old_name="standing_since",
            new_name="status_since",
        ),
        migrations.AlterField(
            model_name="incident",
            name="told",
            field=models.JSONField(default=list, help_text="The statuses that alerts have gone out for."),
        ),
        migrations.AlterField(
            model_name="scan",
            name="recent",
            field=models.JSONField(
                default=list, help_text="The statuses of the last runs, the oldest first."
            ),
        ),
    ]
