"""Reads what other origins, such as dbt, say of an entry. Each has an aspect that only it writes."""

from collections.abc import Iterable

from catalog_app.aspects.current import Aspect, system_data
from catalog_app.aspects.merge import Data
from catalog_app.entries.columns import Column, columns_of

DBT, QUERY_HISTORY, TAGS = "dbt", "query-history", "tags"


def contributed_data(aspects: Iterable[Aspect], type_id: str) -> Data:
    wanted = (each for each in aspects if each.type.is_contributed and each.type.type_id == type_id)
    return next((each.data for each in wanted), {})


def described_columns(aspects: list[Aspect]) -> list[Column]:
    """Returns the schema's columns, with dbt's description where the schema has none."""
    columns = columns_of(system_data(aspects, "schema"))
    if said := contributed_data(aspects, DBT).get("columns"):
        return [
            each if each.description else each._replace(description=said.get(each.path.lower(), ""))
            for each in columns
        ]
    return columns


def tags_of(aspects: Iterable[Aspect]) -> list[str]:
    """dbt's and people's."""
    tagging = (each for each in aspects if each.type.type_id in (DBT, TAGS) and not each.path)
    lists = (each.data.get(TAGS) for each in tagging if not each.type.holds_data)
    return sorted({tag for each in lists if isinstance(each, list) for tag in each if isinstance(tag, str)})
