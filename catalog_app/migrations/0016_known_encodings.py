"""Discovery no longer guesses an encoding, so each table keeps the one that it was read with."""

import re
from typing import Any

from django.db import migrations, models

# The reasons why BigQuery cannot read a table, or else its DDL, name the encoding.
_NAMED = re.compile(r"It is encoded as (cp1252|utf-16-[lb]e)\.|encoding = 'UTF_16([LB])E'")


def keep(apps: Any, schema_editor: Any) -> None:
    for asset in apps.get_model("catalog_app", "Asset").objects.filter(kind="folder"):
        for unit, obstacles, options in asset.entities.values_list("unit", "obstacles", "external_options"):
            if named := _NAMED.search(f"{obstacles} {options}"):
                asset.known_encodings[unit] = named[1] or f"utf-16-{named[2].lower()}e"
        asset.save(update_fields=["known_encodings"])


class Migration(migrations.Migration):
    dependencies = [("catalog_app", "0015_feed_notices")]

    operations = [
        migrations.AddField(
            model_name="asset",
            name="known_encodings",
            field=models.JSONField(
                default=dict,
                help_text="By a survey's path: what its files that are not UTF-8 were first read as.",
            ),
        ),
        migrations.RunPython(keep, migrations.RunPython.noop),
    ]
