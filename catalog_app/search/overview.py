"""The catalog at a glance."""

from typing import Any

from django.db.models import Count, F

from catalog_app.entries.models import Entry
from portal.accounts.models import User

_ROWS = 12


def overview_for(user: User) -> dict[str, Any]:
    tables = Entry.objects.visible_to(user).live().tables()
    by_dataset: list[Any] = list(
        tables.values("project", "dataset").annotate(tables=Count("*"), owned=Count("team"))
    )
    by_dataset.sort(key=lambda row: (-row["tables"], row["project"], row["dataset"]))
    datasets = [row for row in by_dataset if row["dataset"]]
    teams = tables.exclude(team=None).values(key=F("team__key"), team_name=F("team__name"))
    by_team: list[Any] = list(teams.annotate(tables=Count("*")).order_by("-tables", "key"))
    total, owned = (sum(row[name] for row in by_dataset) for name in ("tables", "owned"))
    return {
        "tables": total,
        "owned": owned,
        "unowned": total - owned,
        "dataset_count": len(datasets),
        "team_count": len(by_team),
        "datasets": datasets[:_ROWS],
        "teams": [
            {"key": row["key"], "name": row["team_name"], "tables": row["tables"]} for row in by_team[:_ROWS]
        ],
    }
