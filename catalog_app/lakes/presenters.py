"""Lakes as pages and the API show them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Prefetch, Q, QuerySet, Sum

from catalog_app.discovery.findings import MISSING_RESOURCE, UNAUTHORIZED
from catalog_app.discovery.schema import schema_text
from catalog_app.lakes.forms import LABELS, EntityForm
from catalog_app.lakes.jobs import drift_of
from catalog_app.lakes.joins import joinable_with, listed
from catalog_app.lakes.models import Action, Entity, Lake, Zone
from catalog_app.lakes.tables import ddl_of
from portal.accounts.models import User


def entities_for(user: User) -> QuerySet[Entity]:
    """A BigQuery table may be hidden by its own dataset's scope."""
    live = Entity.objects.visible_to(user).filter(is_gone=False)
    return live.exclude(entry__scope__in=user.hidden_scope_ids)


def actions_for(user: User) -> QuerySet[Action]:
    return Action.objects.visible_to(user).select_related("lake", "zone", "asset")


@dataclass(frozen=True)
class Branch:
    zone: Zone
    actions: int
    tables: int = 0
    filesets: int = 0
    size: int | None = None

    @property
    def is_off(self) -> bool:
        return not any(asset.effective_settings.enabled for asset in self.zone.assets.all())


def tree_for(user: User) -> list[tuple[Lake, list[Branch], int]]:
    """Returns each lake with its zones and its count of actions. Those that need attention come first."""
    zones = Prefetch("zones", Zone.objects.visible_to(user).prefetch_related("assets"))
    lakes = Lake.objects.visible_to(user).select_related("source").prefetch_related(zones)
    totals = entities_for(user).order_by().values_list("zone")
    counts = {
        row[0]: row[1:]
        for row in totals.annotate(
            tables=Count("pk", filter=Q(is_fileset=False)),
            filesets=Count("pk", filter=Q(is_fileset=True)),
            bytes=Sum("size"),
        )
    }
    of_lake, of_zone = Counter[int](), Counter[int]()
    for lake_id, zone_id, count in (
        Action.objects.visible_to(user).order_by().values_list("lake", "zone").annotate(Count("pk"))
    ):
        of_lake[lake_id] += count
        of_zone[zone_id] += count
    tree = []
    for lake in lakes:
        branches = [Branch(zone, of_zone[zone.pk], *counts.get(zone.pk, ())) for zone in lake.zones.all()]
        tree.append((lake, sorted(branches, key=lambda each: not each.actions), of_lake[lake.pk]))
    return sorted(tree, key=lambda each: not each[2])


def settings_in_words(settings: dict[str, Any]) -> list[tuple[str, str]]:
    def words(value: Any) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        return (
            ", ".join(value)
            if isinstance(value, list)
            else {"\t": "tab", " ": "space"}.get(value, str(value))
        )

    return [(label, words(settings[name])) for name, label in LABELS.items() if name in settings]


def actions_about(entity: Entity, user: User) -> list[Action]:
    """Returns the actions on its files, on the folder that it was split from, and on its asset."""
    its = Q(path__in={entity.path, entity.unit} - {""}) | Q(
        asset=entity.asset_id,
        kind__in=(MISSING_RESOURCE, UNAUTHORIZED),
        path=entity.asset.path or "." if entity.asset else "",
    )
    if not entity.is_fileset and entity.path != entity.zone.path:
        its |= Q(path__startswith=f"{entity.path}/")
    return list(actions_for(user).filter(its, zone=entity.zone_id)[:10])


def files_tab(entity: Entity) -> dict[str, Any]:
    return {
        "ddl": ddl_of(entity),
        "drift": drift_of(entity)[:10],
        "found_schema": schema_text(entity.schema),
        "joinable": joinable_with(entity),
        "joined_names": listed(entity.families),
        "entity_form": EntityForm(entity),
    }
