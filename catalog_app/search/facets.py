"""The filters beside a search, and their counts."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models.functions import Coalesce

from catalog_app.ownership.claims import team_key
from catalog_app.ownership.models import Team
from catalog_app.search import terms
from catalog_app.search.predicates import state_condition
from catalog_app.search.terms import NO_TEAM, Condition, every, has

TITLES = {"kind": "Kind", "team": "Owner", "project": "Project", "dataset": "Dataset", "state": "State"}
_VALUES_PER_FACET = 12
_MOST_KINDS = 20
_STATES = {"undescribed": "No description", "sensitive": "Sensitive columns"}


def filters_in(query: Mapping[str, Any]) -> dict[str, str]:
    return {name: query[name] for name in TITLES if query.get(name)}


def filter_condition(filters: Mapping[str, str]) -> Condition:
    return every(_condition(name, value) for name, value in filters.items())


def _condition(name: str, value: str) -> Condition:
    if name == "state":
        return state_condition(value) if value != "older" else Condition(terms.NOTHING)
    if name == "team" and value != NO_TEAM:
        named = Team.objects.filter(key=team_key(value)).values_list(Coalesce("merged_into", "pk"), flat=True)
        return Condition(has(terms.TEAM, *named))
    tag = {"kind": terms.KIND, "team": terms.TEAM, "project": terms.PROJECT, "dataset": terms.DATASET}[name]
    return Condition(has(tag, *(value.split(",")[:_MOST_KINDS] if name == "kind" else [value])))


def facets_of(groups: Iterable[tuple[Any, ...]]) -> dict[str, list[dict[str, Any]]]:
    """A group is a project, dataset, kind, team id, described, sensitive and a count."""
    counts: dict[str, dict[Any, int]] = {name: {} for name in TITLES}
    kinds, teams, projects, datasets, states = counts.values()
    for project, dataset, kind, team_id, described, sensitive, count in groups:
        projects[project] = projects.get(project, 0) + count
        datasets[dataset] = datasets.get(dataset, 0) + count
        kinds[kind] = kinds.get(kind, 0) + count
        teams[team_id] = teams.get(team_id, 0) + count
        if not described:
            states["undescribed"] = states.get("undescribed", 0) + count
        if sensitive:
            states["sensitive"] = states.get("sensitive", 0) + count
    datasets.pop("", None)
    top = {name: Counter(values).most_common(_VALUES_PER_FACET) for name, values in counts.items()}
    named = (
        Team.objects.filter(pk__any=[pk for pk, _ in top["team"] if pk])
        .order_by()
        .values_list("pk", "key", "name")
    )
    labels: dict[str, dict[Any, tuple[str, str]]] = {
        "team": {None: (NO_TEAM, "No owner")} | {pk: (key, name) for pk, key, name in named},
        "state": {state: (state, label) for state, label in _STATES.items()},
    }
    return {
        name: sorted(
            (_facet_value(labels.get(name, {}).get(value, (value, value)), count) for value, count in values),
            key=lambda each: (-each["count"], each["label"]),
        )
        for name, values in top.items()
    }


def _facet_value(named: tuple[str, str], count: int) -> dict[str, Any]:
    return {"value": named[0], "label": named[1], "count": count}
