"""Writes a type to Dataplex: creates it, or merges the portal's changes into what is there."""

from typing import Any

from django.db import transaction
from django.urls import reverse

from catalog_app.aspects.models import AspectType
from catalog_app.edits.kept import release_kept_edits
from catalog_app.entries.models import EntryType
from catalog_app.entries.names import TypeName
from catalog_app.entries.project_numbers import project_ids
from catalog_app.mirror import dataplex
from catalog_app.mirror.types import store_type
from portal.accounts.models import Role, User
from portal.db.locks import Lock, hold_until_commit
from portal.errors import PassingError
from portal.google.errors import GoogleRefusal
from portal.outbox import items
from portal.outbox.decisions import State, WriteKind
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


def _type_subject(item: OutboxItem) -> tuple[str, str]:
    collection = item.payload["model"].removesuffix("type")
    url = reverse(f"{collection}-type", args=[int(item.lane.partition(":")[2])])
    return f"The type {item.payload['key']}", url


def _keep_our_type(item: OutboxItem, actor: User | None) -> None:
    """The person has now seen Dataplex's values. Those that the portal never changed stay."""
    theirs, base, ours = (item.payload[key] for key in ("theirs", "base", "ours"))
    merged = {key: theirs[key] if ours[key] == base[key] else ours[key] for key in ours}
    OutboxItem.objects.filter(pk=item.pk).update(payload=item.payload | {"base": theirs, "ours": merged})


def _discard_lane(item: OutboxItem, actor: User | None) -> None:
    items.close(OutboxItem.objects.filter(lane=item.lane, closed_at=None), State.DISCARDED)


def _discard_type(item: OutboxItem, actor: User | None) -> None:
    """A type that Dataplex never had stays as it is, in the portal alone."""
    _discard_lane(item, actor)
    row = MODELS[item.payload["model"]].objects.get(key=item.payload["key"])
    if "theirs" in item.payload or row.origin != row.Origin.PORTAL:
        take_definition(row, item.payload.get("theirs") or item.payload["base"])


WRITE_KIND = WriteKind(Role.ADMIN, _type_subject, _discard_type, _keep_our_type)
