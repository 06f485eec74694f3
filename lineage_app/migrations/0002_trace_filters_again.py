"""A column that was both selected and used to filter had been stored as selected only."""

from typing import Any

from django.db import migrations

DOUBT_TRACED_LINKS = """
    WITH doubted AS (
        UPDATE lineage_app_link SET is_complete = false
        WHERE origin IN ('jobs', 'view', 'sql', 'dbt') AND is_complete AND columns <> '{}'
        RETURNING source_id, target_id
    )
    UPDATE lineage_app_edge edge SET is_complete = false, only_filters = false
    FROM doubted WHERE (edge.source_id, edge.target_id) = (doubted.source_id, doubted.target_id)
"""


def trace_again(apps: Any, schema_editor: Any) -> None:
    if apps.get_model("lineage_app", "Link").objects.exists():
        apps.get_model("portal", "Job").objects.create(kind="lineage.trace_again")
        # The next sync reads each view's definition again, literals and all.
        apps.get_model("lineage_app", "Poll").objects.filter(about="view").delete()


class Migration(migrations.Migration):
    dependencies = [("lineage_app", "0001_initial"), ("portal", "0004_sign_on")]

    operations = [migrations.RunSQL(DOUBT_TRACED_LINKS), migrations.RunPython(trace_again)]
