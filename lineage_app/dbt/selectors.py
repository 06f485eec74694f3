from catalog_app.aspects.contributed import said_by_project
from catalog_app.aspects.current import aspects_of
from catalog_app.entries.models import Entry
from lineage_app.graph.lookup import card_of_entry
from lineage_app.graph.models import Assertion


def unrun_tests(entry: Entry) -> list[dict[str, str]]:
    """Returns the tests that the entry's project declares, and of which the portal has no result."""
    if not (declared := said_by_project(aspects_of(entry)).get("tests", [])):
        return []
    results = Assertion.objects.filter(node=card_of_entry(entry).id).values_list("name", "kind", "column")
    ran = {each for name, *rest in results.distinct() for each in (name, tuple(rest))}
    return [each for each in declared if (each["name"] or (each["kind"], each["column"])) not in ran]
