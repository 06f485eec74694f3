"""Gives scans a queue of their own, and work that keeps failing a place to wait."""

import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("portal", "0007_end_old_access"),
    ]

    operations = [
        migrations.CreateModel(
            name="FailedJob",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=60)),
                (
                    "queue",
                    models.CharField(
                        choices=[("sync", "Sync"), ("scans", "Scans"), ("gates", "Gates")], max_length=8
                    ),
                ),
                ("payload", models.JSONField()),
                ("checkpoint", models.JSONField()),
                ("problem", models.TextField()),
                ("failed_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["-failed_at", "-id"],
            },
        ),
        migrations.AddField(
            model_name="job",
            name="faults",
            field=models.PositiveIntegerField(
                db_default=0, default=0, help_text="Those of the tries that ended in a bug or a crash."
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="queue",
            field=models.CharField(
                choices=[("sync", "Sync"), ("scans", "Scans"), ("gates", "Gates")],
                db_default="sync",
                default="sync",
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="outboxitem",
            name="faults",
            field=models.PositiveIntegerField(
                db_default=0, default=0, help_text="Those of the tries that ended in a bug or a crash."
            ),
        ),
        migrations.RunSQL(
            "UPDATE portal_job SET queue = 'scans' WHERE kind = 'quality.run_scan'", migrations.RunSQL.noop
        ),
    ]
