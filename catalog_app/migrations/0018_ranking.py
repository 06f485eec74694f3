"""Search ranks questions, and knows which entries are certified or deprecated."""

import uuid
from typing import Any

from django.db import migrations, models


def derive_lifecycles(apps: Any, schema_editor: Any) -> None:
    """Derives again the entries that mention one of the two words."""
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(
            "SELECT entry_id FROM catalog_app_searchdocument WHERE terms @@ 'wdeprecated | wcertified'::tsquery"
        )
        ids = sorted(pk for (pk,) in cursor.fetchall())
    if ids:
        payload = {"entries": ids, "cause": {"how": ""}}
        apps.get_model("portal", "Job").objects.create(kind="catalog.refresh_entries", payload=payload)


class Migration(migrations.Migration):
    dependencies = [
        ("portal", "0011_model_queue"),
        ("catalog_app", "0017_joined_tables"),
    ]

    operations = [
        migrations.CreateModel(
            name="StoredSegment",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("index", models.TextField()),
                ("start", models.BigIntegerField()),
                ("end", models.BigIntegerField()),
                ("size", models.PositiveIntegerField(help_text="How many rows it was made from.")),
                ("content", models.BinaryField(help_text="See catalog_app.ranking.segments.")),
            ],
        ),
        migrations.AddField(
            model_name="entry",
            name="lifecycle",
            field=models.CharField(
                blank=True, db_default="", default="", help_text="Certified or deprecated.", max_length=10
            ),
        ),
        migrations.AddField(
            model_name="searchdocument",
            name="lifecycle",
            field=models.CharField(blank=True, db_default="", default="", max_length=10),
        ),
        migrations.CreateModel(
            name="Embedding",
            fields=[
                ("entry_id", models.BigIntegerField(primary_key=True, serialize=False)),
                (
                    "changes",
                    models.PositiveIntegerField(
                        help_text="How often the entry has changed since this was made."
                    ),
                ),
                ("merit", models.SmallIntegerField(help_text="The entry's. The highest are embedded first.")),
                ("model", models.TextField(blank=True, db_default="")),
                ("digest", models.BigIntegerField(help_text="Of the texts that were embedded.", null=True)),
                ("scope_id", models.BigIntegerField(null=True)),
                (
                    "vector",
                    models.BinaryField(help_text="Null while the entry is not among the results.", null=True),
                ),
                (
                    "position",
                    models.BigIntegerField(
                        help_text="It rises with each new vector.", null=True, unique=True
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("changes__gt", 0)),
                        fields=["-merit", "entry_id"],
                        name="embedding_due",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SearchCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.CharField(max_length=200)),
                ("day", models.DateField(db_index=True)),
                ("searches", models.PositiveIntegerField()),
                (
                    "without_results",
                    models.PositiveIntegerField(help_text="Those that found nothing at all."),
                ),
                (
                    "unanswered",
                    models.PositiveIntegerField(help_text="Those on a page that had results and no answer."),
                ),
                ("clicks", models.PositiveIntegerField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("text", "day"), name="one_search_count")],
            },
        ),
        migrations.RunPython(derive_lifecycles, migrations.RunPython.noop),
    ]
