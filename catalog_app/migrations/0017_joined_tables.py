"""Files no longer merge for their columns alone, and the tables that were discovered before stay."""

from collections import Counter
from typing import Any

from django.db import migrations, models


def keep(apps: Any, schema_editor: Any) -> None:
    tables = apps.get_model("catalog_app", "Entity").objects.filter(
        zone__lake__location="local", is_fileset=False, is_gone=False
    )
    # The next run takes the mark off those whose names say that they are one table.
    tables.filter(file_count__gt=1).update(joined_families=["*"], is_join_unconfirmed=True)
    # A folder of three or more kinds of files had a table for each file, also for numbered ones.
    single = list(tables.filter(file_count=1, path=models.F("first_file")))
    in_unit = Counter((each.zone_id, each.unit) for each in single)
    for entity in (each for each in single if in_unit[each.zone_id, each.unit] > 2):
        entity.joined_families = [entity.first_file.rpartition("/")[2]]
        entity.save(update_fields=["joined_families"])


class Migration(migrations.Migration):
    dependencies = [
        ("catalog_app", "0016_known_encodings"),
    ]

    operations = [
        migrations.AddField(
            model_name="entity",
            name="families",
            field=models.JSONField(default=list, help_text="Those that its files have."),
        ),
        migrations.AddField(
            model_name="entity",
            name="is_join_unconfirmed",
            field=models.BooleanField(
                default=False,
                help_text="Its files were joined for their columns alone, and nobody has looked.",
            ),
        ),
        migrations.AddField(
            model_name="entity",
            name="joined_families",
            field=models.JSONField(
                default=list,
                help_text="The names of files that are this one table, or * for all in its folder.",
            ),
        ),
        migrations.RunPython(keep, migrations.RunPython.noop),
    ]
