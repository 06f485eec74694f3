"""Writes a type to Dataplex: creates it, or merges the portal's changes into what is there."""

from typing import Any

from django.db import transaction

from catalog_app.aspects.models import AspectType
from catalog_app.entries.models import EntryType
from catalog_app.entries.names import TypeName
from catalog_app.mirror import dataplex
from catalog_app.mirror.projects import project_ids
from catalog_app.mirror.types import store_type
from catalog_app.ownership.kept_edits import release_kept_edits
from portal.errors import PassingError
from portal.google.errors import GoogleRefusal
from portal.locks import Lock, hold_until_commit
from portal.outbox.delivery import Delivery
from portal.outbox.models import OutboxItem
from portal.sources.models import Source

MODELS: dict[str, Any] = {"aspecttype": AspectType, "entrytype": EntryType}


def deliver_type(delivery: Delivery) -> None:
    payload = delivery.item.payload
    model = MODELS[payload["model"]]
    row = model.objects.get(key=payload["key"])
    collection, ours = "aspectTypes" if model is AspectType else "entryTypes", payload["ours"]
    _wait_for_required_types(ours)
    try:
        reply = dataplex.read_type(row.name, collection)
    except GoogleRefusal as refusal:
        if refusal.status != 404:
            raise
        delivery.confirm_lease()
        reply = dataplex.create_type(
            row.name, collection, {key: value for key, value in ours.items() if value}
        )
    theirs = _comparable(reply, ours)
    changes = {key: ours[key] for key in ours if ours[key] not in (payload["base"][key], theirs[key])}
    disputed = [key for key in changes if theirs[key] != payload["base"][key]]
    if changes and not disputed:
        delivery.confirm_lease()
        reply = dataplex.update_type(row.name, collection, changes, reply.get("etag", ""))
    with transaction.atomic():
        hold_until_commit(Lock.CATALOG)
        if disputed:
            OutboxItem.objects.filter(pk=delivery.item.pk).update(
                payload=payload | {"theirs": theirs, "disputed": disputed}
            )
            delivery.conflicts(f"Changed here and in Dataplex: {', '.join(disputed)}.")
            return
        delivery.sent()
        store_type(model, row.project, reply)
        for source in Source.objects.filter(write_back=True):
            release_kept_edits(source)


def _wait_for_required_types(definition: dict[str, Any]) -> None:
    keys = [str(TypeName.parse(each["type"])) for each in definition.get("requiredAspects", [])]
    if missing := AspectType.objects.filter(key__in=keys, origin=AspectType.Origin.PORTAL).first():
        raise PassingError(f"It waits until Dataplex has the aspect type {missing.key}.")


def _comparable(reply: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    theirs = {key: reply.get(key, type(value)()) for key, value in ours.items()}
    if "requiredAspects" in theirs:
        names = filter(None, (TypeName.parse(each.get("type", "")) for each in theirs["requiredAspects"]))
        theirs["requiredAspects"] = [
            {"type": each.with_project_id(project_ids()).resource("aspectTypes")} for each in names
        ]
    return theirs


def take_definition(row: AspectType | EntryType, definition: dict[str, Any]) -> None:
    row.display_name, row.description = definition["displayName"], definition["description"]
    if isinstance(row, AspectType):
        row.template = definition["metadataTemplate"]
    else:
        row.aliases = definition["typeAliases"]
        row.required_aspects = [str(TypeName.parse(each["type"])) for each in definition["requiredAspects"]]
    row.save()
