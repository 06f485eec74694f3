import django.contrib.postgres.fields
import django.db.models.functions.text
from django.db import migrations, models

_COUNTED = "scope_id, team_id, co_owner_ids, described, sensitive, is_older_shard, kind, project, dataset, lake, zone"
_ADDED, _REMOVED = f"SELECT {_COUNTED}, 1 AS one FROM added", f"SELECT {_COUNTED}, -1 AS one FROM removed"
_TRIGGERS = {
    "insert": ("NEW TABLE AS added", _ADDED),
    "delete": ("OLD TABLE AS removed", _REMOVED),
    "update": ("NEW TABLE AS added OLD TABLE AS removed", f"{_ADDED} UNION ALL {_REMOVED}"),
}


def _counting(rows: str) -> str:
    return (
        f"INSERT INTO catalog_app_documentcount ({_COUNTED}, number) "
        f"SELECT {_COUNTED}, sum(one) FROM ({rows}) changed GROUP BY {_COUNTED} HAVING sum(one) <> 0"
    )


def _trigger(event: str) -> migrations.RunSQL:
    tables, rows = _TRIGGERS[event]
    name = f"catalog_app_count_documents_on_{event}"
    return migrations.RunSQL(
        [
            f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {_counting(rows)}; RETURN NULL; END $$",
            f"CREATE TRIGGER {name} AFTER {event} ON catalog_app_searchdocument REFERENCING {tables} "
            f"FOR EACH STATEMENT EXECUTE FUNCTION {name}()",
        ],
        f"DROP FUNCTION {name} CASCADE",
    )


class Migration(migrations.Migration):
    dependencies = [
        ("catalog_app", "0020_requests_follows_and_products"),
    ]

    operations = [
        migrations.CreateModel(
            name="DocumentCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scope_id", models.BigIntegerField()),
                ("team_id", models.BigIntegerField(null=True)),
                (
                    "co_owner_ids",
                    django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None),
                ),
                ("described", models.BooleanField()),
                ("sensitive", models.BooleanField()),
                ("is_older_shard", models.BooleanField()),
                ("kind", models.CharField(max_length=20)),
                ("project", models.CharField(max_length=200)),
                ("dataset", models.TextField()),
                ("lake", models.TextField()),
                ("zone", models.TextField()),
                ("number", models.IntegerField()),
                ("is_merged", models.BooleanField(db_default=False)),
            ],
        ),
        migrations.AddIndex(
            model_name="searchdocument",
            index=models.Index(
                models.F("project"),
                django.db.models.functions.text.Left("dataset", 200),
                name="document_by_place",
            ),
        ),
        *map(_trigger, _TRIGGERS),
        migrations.RunSQL(
            _counting(f"SELECT {_COUNTED}, 1 AS one FROM catalog_app_searchdocument"), migrations.RunSQL.noop
        ),
        migrations.RunSQL("ANALYZE catalog_app_documentcount", migrations.RunSQL.noop),
    ]
