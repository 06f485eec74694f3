"""Reads what other origins, such as dbt, say of an entry. Each has an aspect that only it writes."""

from collections.abc import Iterable

from catalog_app.aspects.current import Aspect, system_data
from catalog_app.aspects.merge import Data
from catalog_app.aspects.own_types import TAGS, written_descriptions
from catalog_app.entries.columns import Column, columns_of

DBT, QUERY_HISTORY, ANSWERS = "dbt", "query-history", "answers"


def contributed_data(aspects: Iterable[Aspect], type_id: str) -> Data:
    wanted = (each for each in aspects if each.type.is_contributed and each.type.type_id == type_id)
    return next((each.data for each in wanted), {})


def described_columns(aspects: list[Aspect]) -> list[Column]:
    """Returns the schema's columns. A description is the one written here, else the schema's, else dbt's."""
    columns, written = columns_of(system_data(aspects, "schema")), written_descriptions(aspects)
    if not ((said := contributed_data(aspects, DBT).get("columns", {})) or written):
        return columns
    return [
        each._replace(
            description=written.get(path := each.path.lower()) or each.description or said.get(path, "")
        )
        for each in columns
    ]


def tags_of(aspects: Iterable[Aspect], *, of_columns: bool = False) -> list[str]:
    """Returns the tags from dbt and from people that are on the entry itself, or those on its columns."""
    tagging = (each for each in aspects if each.type.type_id in (DBT, TAGS) and bool(each.path) == of_columns)
    lists = (each.data.get(TAGS) for each in tagging if not each.type.holds_data)
    return sorted({tag for each in lists if isinstance(each, list) for tag in each if isinstance(tag, str)})
