"""dbt ends the name of a test of a relationship with the other table's, as in `…__ref_customers_`."""

from collections import defaultdict
from typing import Any

from django.db import migrations

from catalog_app.entries.names import key_of


def note_test_names(apps: Any, schema_editor: Any) -> None:
    assertions = apps.get_model("lineage_app", "Assertion").objects.filter(name__regex=r"__(ref|source)_")
    if not (tests := set(assertions.values_list("name", "node__project", "node__dataset"))):
        return
    datasets = defaultdict(set)
    tables = apps.get_model("catalog_app", "Entry").objects.exclude(table_id="")
    for table_id, project, dataset in tables.values_list("table_id", "project", "dataset").iterator():
        datasets[table_id.rpartition(".")[2]].add((project, dataset))
    revealing = apps.get_model("catalog_app", "RevealingName")
    for name, *own in tests:
        words = name.rpartition("__")[2].strip("_").split("_")
        named = set().union(*(datasets["_".join(words[start:])] for start in range(1, len(words))))
        for key in (f"bigquery:{project}.{dataset}" for project, dataset in named - {tuple(own)}):
            revealing.objects.get_or_create(key=key_of(f"{name} {key}"), name=name, scope_key=key)


class Migration(migrations.Migration):
    dependencies = [("lineage_app", "0002_trace_filters_again"), ("catalog_app", "0012_revealing_names")]

    operations = [migrations.RunPython(note_test_names)]
