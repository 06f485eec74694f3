"""The filters beside a search, and their counts."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from catalog_app.entries.models import TERM_KIND
from catalog_app.entries.owner_names import key_of_owner, owner_in
from catalog_app.index import terms
from catalog_app.index.terms import NO_TEAM, Condition, every, has
from catalog_app.search.predicates import state_condition
from portal.accounts.models import User
from portal.db.rows import ids_text, prepared_rows, rows_of

TITLES = {
    "kind": "Kind",
    "team": "Owner",
    "project": "Project",
    "dataset": "Dataset",
    "lake": "Lake",
    "zone": "Zone",
    "state": "State",
    "product": "Data product",
}
_TAGS = {"kind": terms.KIND, "team": terms.TEAM, "project": terms.PROJECT, "dataset": terms.DATASET}
_TAGS |= {"lake": terms.LAKE, "zone": terms.ZONE}
_IN_PRODUCT = "entry_id IN (SELECT entry_id FROM catalog_app_productasset WHERE product_id = %s)"
_OF_OWNERS = "(team_id = ANY(%s::bigint[]) OR co_owner_ids && %s::bigint[])"
_PLAIN_FILTERS = {
    ("team", NO_TEAM): "team_id IS NULL",
    ("state", "undescribed"): "NOT described",
    ("state", "sensitive"): "sensitive",
}
_PRODUCTS = """
    SELECT product.id, product.display_name, found.count FROM (
        SELECT product_id, count(*)
        FROM catalog_app_productasset JOIN catalog_app_searchdocument USING (entry_id)
        WHERE {} GROUP BY product_id
    ) found JOIN catalog_app_entry product ON product.id = product_id
    WHERE product.deleted_at IS NULL AND product.scope_id <> ALL(%s::bigint[]) ORDER BY 3 DESC, 2 LIMIT %s
"""
_COLUMNS = 8
_VALUES_PER_FACET = 12
_MOST_KINDS = 20
_STATES = {"undescribed": "No description", "sensitive": "Sensitive columns"}
# By facet, its values with their counts.
Commonest = dict[str, list[tuple[Any, int]]]


def filters_in(query: Mapping[str, Any]) -> dict[str, str]:
    return {name: query[name] for name in TITLES if query.get(name)}


def filter_condition(filters: Mapping[str, str]) -> Condition:
    return every(_condition(name, value) for name, value in filters.items())


def _condition(name: str, value: str) -> Condition:
    if name == "state":
        return state_condition(value) if value != "older" else Condition(terms.NOTHING)
    if name == "product":
        pk = int(value) if value.isascii() and value.isdecimal() and len(value) < 19 else 0
        return Condition("", _IN_PRODUCT, (pk,), is_narrow=True)
    if name == "team" and value != NO_TEAM:
        return Condition(has(terms.TEAM, *_owners_called(value)), is_narrow=True)
    return Condition(has(_TAGS[name], *_values_in(name, value)), is_narrow=name in ("dataset", "zone"))


def _owners_called(text: str) -> list[int]:
    key = key_of_owner(owner) if (owner := owner_in(text)) else ""
    named = rows_of("SELECT coalesce(merged_into_id, id) FROM catalog_app_owner WHERE key = %s", [key])
    return [pk for (pk,) in named]


def _values_in(name: str, value: str) -> list[str]:
    return value.split(",")[:_MOST_KINDS] if name == "kind" else [value]


def on_columns(filters: Mapping[str, str]) -> Condition | None:
    """Returns the filters as a condition that the stored counts can answer too, if there is one."""
    conditions = []
    for name, value in filters.items():
        if sql := _PLAIN_FILTERS.get((name, value)):
            conditions.append(Condition("", sql))
        elif name == "team":
            conditions.append(Condition("", _OF_OWNERS, (ids_text(_owners_called(value)),) * 2))
        elif name in _TAGS:
            values = tuple(_values_in(name, value))
            conditions.append(Condition("", f"{name} IN ({', '.join(['%s'] * len(values))})", values))
        else:
            return None
    return every(conditions)


def commonest_values(groups: Iterable[tuple[Any, ...]], by_owners: Counter[str] | None = None) -> Commonest:
    """A group is a project, dataset, kind, owners, described, sensitive, lake, zone and perhaps a count.

    With `by_owners`, the groups' owners are passed over.
    """
    groups = list(groups)
    # A glossary term has a kind, and none of the rest.
    term_count = sum(sum(each[_COLUMNS:]) or 1 for each in groups if each[2] == TERM_KIND)
    columns = list(zip(*(each for each in groups if each[2] != TERM_KIND), strict=True)) or [()] * _COLUMNS
    if len(columns) == _COLUMNS:
        counted = [Counter(column) for column in columns]
    else:
        counted = [Counter() for _ in columns[:_COLUMNS]]
        for counter, column in zip(counted, columns, strict=False):
            for value, count in zip(column, columns[_COLUMNS], strict=True):
                counter[value] += count
    projects, datasets, kinds, owned, described, sensitive, lakes, zones = counted
    teams = Counter[int | None]()
    for owner_ids, count in (owned if by_owners is None else by_owners).items():
        for pk in owner_ids.split() or [None]:
            teams[int(pk) if pk else None] += count
    kinds += Counter({TERM_KIND: term_count})
    states = +Counter(undescribed=described[False], sensitive=sensitive[True])
    counters: list[Counter[Any]] = [kinds, teams, projects, datasets, lakes, zones, states]
    counts = dict(zip([name for name in TITLES if name != "product"], counters, strict=True))
    for places in (datasets, lakes, zones):
        places.pop("", None)
    return {name: values.most_common(_VALUES_PER_FACET) for name, values in counts.items()}


def facets_of(top: Commonest) -> dict[str, list[dict[str, Any]]]:
    named = prepared_rows(
        "SELECT id, key, name, address FROM catalog_app_owner WHERE id = ANY(%s::bigint[])",
        [ids_text(pk for pk, _ in top["team"] if pk)],
    )
    # A person who shares a name with another owner shows with their address.
    names = Counter(name.casefold() for _, _, name, _ in named)
    owners = {
        pk: (key, f"{name} ({address})" if address and names[name.casefold()] > 1 else name)
        for pk, key, name, address in named
    }
    labels: dict[str, dict[Any, tuple[str, str]]] = {
        "team": {None: (NO_TEAM, "No owner")} | owners,
        "state": {state: (state, label) for state, label in _STATES.items()},
    }
    return {
        name: sorted(
            (_facet_value(labels.get(name, {}).get(value, (value, value)), count) for value, count in values),
            key=lambda each: (-each["count"], each["label"]),
        )
        for name, values in top.items()
    }


def product_facet(condition: Condition, user: User) -> dict[str, list[dict[str, Any]]]:
    """Counts the documents that meet the condition in each data product."""
    sql, parameters = condition.as_sql()
    rows = rows_of(_PRODUCTS.format(sql), [*parameters, list(user.hidden_scope_ids), _VALUES_PER_FACET])
    return {"product": [_facet_value((str(pk), name), count) for pk, name, count in rows]}


def _facet_value(named: tuple[str, str], count: int) -> dict[str, Any]:
    return {"value": named[0], "label": named[1], "count": count}
