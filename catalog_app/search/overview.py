"""The catalog at a glance."""

from collections import Counter
from typing import Any

from django.db.models import Q

from catalog_app.index.counts import kept_until_counts_change
from catalog_app.index.models import DocumentCount
from catalog_app.ownership.models import Owner
from portal.accounts.models import User

_ROWS = 12
_OWNED = Q(team_id__isnull=False)
Place = tuple[str, str]


def overview_for(user: User) -> dict[str, Any]:
    figures, of_team = _figures(frozenset(user.hidden_scope_ids))
    teams = sorted(Owner.objects.filter(pk__in=of_team), key=lambda team: -of_team[team.pk])
    return figures | {
        "teams": [
            {"id": team.pk, "key": team.key, "name": team.name, "tables": of_team[team.pk]} for team in teams
        ]
    }


@kept_until_counts_change
def _figures(hidden_scope_ids: frozenset[int]) -> tuple[dict[str, Any], dict[int, int]]:
    """Also returns the number of tables for each of the largest teams."""
    tables = DocumentCount.objects.exclude(scope_id__in=hidden_scope_ids).tables()
    in_dataset, owned_in_dataset, of_team = Counter[Place](), Counter[Place](), Counter[int]()
    for project, dataset, count, owned in tables.summed_by("project", "dataset", owned=_OWNED):
        in_dataset[project, dataset], owned_in_dataset[project, dataset] = count, owned
    for team_id, co_owner_ids, count in tables.filter(_OWNED).summed_by("team_id", "co_owner_ids"):
        of_team.update(dict.fromkeys([team_id, *co_owner_ids], count))
    datasets = sorted(
        (place for place in in_dataset if place[1]), key=lambda place: (-in_dataset[place], place)
    )
    return {
        "tables": in_dataset.total(),
        "owned": owned_in_dataset.total(),
        "unowned": in_dataset.total() - owned_in_dataset.total(),
        "dataset_count": len(datasets),
        "team_count": len(of_team),
        "datasets": [
            {
                "project": place[0],
                "dataset": place[1],
                "tables": in_dataset[place],
                "owned": owned_in_dataset[place],
            }
            for place in datasets[:_ROWS]
        ],
    }, dict(of_team.most_common(_ROWS))
