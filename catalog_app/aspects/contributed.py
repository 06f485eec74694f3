"""Reads what other origins, such as dbt, say of an entry. Each has an aspect that only it writes."""

from collections.abc import Iterable

from catalog_app.aspects.current import Aspect, system_data
from catalog_app.aspects.merge import Data
from catalog_app.aspects.own_types import TAGS, written_descriptions
from catalog_app.entries.columns import Column, columns_of

DBT, DATAFORM, QUERY_HISTORY, ANSWERS = "dbt", "dataform", "query-history", "answers"


def contributed_data(aspects: Iterable[Aspect], type_id: str) -> Data:
    wanted = (each for each in aspects if each.type.is_contributed and each.type.type_id == type_id)
    return next((each.data for each in wanted), {})


def said_by_project(aspects: list[Aspect]) -> Data:
    """Returns what the dbt or Dataform project that builds the entry says of it."""
    return contributed_data(aspects, DBT) or contributed_data(aspects, DATAFORM)


def known_columns(aspects: list[Aspect]) -> list[Column]:
    """Returns the schema's columns or, without a schema, those that its project documents."""
    return columns_of(system_data(aspects, "schema")) or columns_of(
        {"fields": said_by_project(aspects).get("documented")}
    )


def described_columns(aspects: list[Aspect]) -> list[Column]:
    """A column's description is the one written here, else the schema's, else that of its project."""
    columns, written = known_columns(aspects), written_descriptions(aspects)
    if not ((said := said_by_project(aspects).get("columns", {})) or written):
        return columns
    return [
        each._replace(
            description=written.get(path := each.path.lower()) or each.description or said.get(path, "")
        )
        for each in columns
    ]


def tags_of(aspects: Iterable[Aspect], *, of_columns: bool = False) -> list[str]:
    """Returns the tags, from projects and from people, on the entry itself or else on its columns."""
    lists = []
    for each in aspects:
        if each.type.type_id in (DBT, DATAFORM, TAGS) and not each.type.holds_data:
            lists += [each.data.get(TAGS)] if bool(each.path) == of_columns else []
            lists += (
                each.data.get("column_tags", {}).values() if of_columns and each.type.is_contributed else []
            )
    return sorted({tag for each in lists if isinstance(each, list) for tag in each if isinstance(tag, str)})
