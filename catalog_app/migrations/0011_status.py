"""Renames the standing of an entry's scans to their status."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("catalog_app", "0010_replaced_edits"),
        ("portal", "0008_queues_and_failed_jobs"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="entry",
            name="entry_judged",
        ),
        migrations.RenameField(
            model_name="entry",
            old_name="scan_standing",
            new_name="scan_status",
        ),
        migrations.AlterField(
            model_name="entry",
            name="health",
            field=models.CharField(blank=True, help_text="A scan's status, if it has one.", max_length=16),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                condition=models.Q(
                    models.Q(("scan_status", ""), _negated=True),
                    ("has_failing_upstream", True),
                    _connector="OR",
                ),
                fields=["id"],
                name="entry_judged",
            ),
        ),
    ]
