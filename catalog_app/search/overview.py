"""The catalog at a glance."""

from collections import Counter
from typing import Any

from django.db.models import Count

from catalog_app.index.models import SearchDocument
from catalog_app.ownership.models import Owner
from portal.accounts.models import User

_ROWS = 12


def overview_for(user: User) -> dict[str, Any]:
    tables = SearchDocument.objects.visible_to(user).tables()
    in_dataset, owned_in_dataset, of_team = (
        Counter[tuple[str, str]](),
        Counter[tuple[str, str]](),
        Counter[int](),
    )
    groups = tables.values_list("project", "dataset", "team_id", "co_owner_ids").annotate(Count("entry"))
    for project, dataset, team_id, co_owner_ids, count in groups:
        in_dataset[project, dataset] += count
        if team_id:
            owned_in_dataset[project, dataset] += count
            of_team.update(dict.fromkeys([team_id, *co_owner_ids], count))
    datasets = sorted(
        (place for place in in_dataset if place[1]), key=lambda place: (-in_dataset[place], place)
    )
    teams = Owner.objects.filter(pk__in=[pk for pk, _ in of_team.most_common(_ROWS)])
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
        "teams": [
            {"id": team.pk, "key": team.key, "name": team.name, "tables": of_team[team.pk]}
            for team in sorted(teams, key=lambda team: -of_team[team.pk])
        ],
    }
