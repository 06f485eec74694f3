"""Tells each edit which earlier ones it replaced, so that discarding it brings those back."""

import django.contrib.postgres.search
from django.db import migrations

# An edit was closed as replaced in the transaction that made the next edit of the same aspect.
_NAME_REPLACED = """
    UPDATE portal_outboxitem item SET payload = item.payload || jsonb_build_object('replaces', found.ids)
    FROM (
        SELECT later_id, jsonb_agg(earlier_id ORDER BY earlier_id) AS ids FROM (
            SELECT DISTINCT ON (old.id) old.id AS earlier_id, new.id AS later_id
            FROM portal_outboxitem old
            JOIN catalog_app_aspectedit earlier ON earlier.item_id = old.id
            JOIN catalog_app_aspectedit later ON later.id > earlier.id
                AND (later.entry_id, later.type_id, later.path) = (earlier.entry_id, earlier.type_id, earlier.path)
            JOIN portal_outboxitem new ON new.id = later.item_id
            WHERE old.state = 'replaced' AND new.created_at > old.closed_at - interval '1 minute'
                AND new.created_at < old.closed_at + interval '1 minute'
            ORDER BY old.id, new.id
        ) pairs GROUP BY later_id
    ) found WHERE item.id = found.later_id
"""


class Migration(migrations.Migration):
    dependencies = [
        ("portal", "0008_queues_and_failed_jobs"),
        ("catalog_app", "0009_owners_from_teams"),
    ]

    operations = [
        migrations.AlterField(
            model_name="searchdocument",
            name="terms",
            field=django.contrib.postgres.search.SearchVectorField(help_text="See catalog_app.index.terms."),
        ),
        migrations.RunSQL(_NAME_REPLACED, migrations.RunSQL.noop),
    ]
