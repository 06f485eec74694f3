"""Creates or deletes one entry link. Two sides cannot disagree about a link, so there is no conflict."""

import hashlib

from django.db import transaction

from catalog_app.glossary.link_edits import key_of
from catalog_app.glossary.sync import calls
from catalog_app.glossary.sync.outbox import queue_links
from catalog_app.glossary.sync.remote_links import ends_by_name
from catalog_app.glossary.workspace import Workspace
from catalog_app.mirror.dataplex import Json
from catalog_app.terms.models import Link, Term
from portal.db.locks import Lock, hold_until_commit
from portal.errors import PassingError
from portal.google.errors import GoogleRefusal
from portal.outbox.delivery import Delivery
from portal.work.leases import database_time

# A new term's entry comes a little after it, so for this many tries a 404 is no refusal.
_PATIENT_TRIES = 6


def link_in(lane: str) -> Link:
    return Link.objects.select_related("entry", "term").get(pk=int(lane.partition(":")[2]))


def deliver_link(delivery: Delivery) -> None:
    link = link_in(delivery.item.lane)
    terms = Workspace().fetch(Term, [link.term_id, link.entry_id])
    # Without one of its terms it waits, unsent, for that term's return.
    can_go = link.is_unsent and all(term.remote is not None for term in terms)
    names = _write(delivery, link, terms) if can_go else link.remote_names
    with transaction.atomic():
        hold_until_commit(Lock.CATALOG)
        delivery.sent()
        row = Link.objects.filter(pk=link.pk)
        if can_go:
            row.update(remote_names=names, written_at=database_time())
            row.filter(state=link.state).update(is_unsent=False)
        queue_links([link.pk], delivery.item.author)


def _write(delivery: Delivery, link: Link, terms: list[Term]) -> list[str]:
    references: list[Json] = [{"name": calls.entry_name_of(term)} for term in terms]
    if link.kind == Link.Kind.DEFINITION:
        asset = {
            "name": link.entry.name,
            "path": f"Schema.{link.column}" if link.column else "",
            "type_": "SOURCE",
        }
        references = [asset, references[0] | {"type_": "TARGET"}]
    # The same on every try, so one that arrived unanswered is found again.
    digest = hashlib.sha256(repr([link.kind, *map(_spelt, references)]).encode()).hexdigest()
    name = f"{references[0]['name'].partition('/entries/')[0]}/entryLinks/portal-{digest[:32]}"
    delivery.confirm_lease()
    if link.state != Link.State.LINKED:
        for each in link.remote_names or [name]:
            calls.delete_link(each)
        return []
    try:
        calls.create_link(name, link.kind, references)
    except GoogleRefusal as refusal:
        if refusal.status == 409:
            return _names_now(link, references[0]["name"]) or [name]
        if refusal.status == 404 and delivery.item.attempts < _PATIENT_TRIES:
            raise PassingError(
                "Dataplex does not show one of its ends yet.", detail=refusal.detail
            ) from refusal
        raise
    return list(dict.fromkeys([*link.remote_names, name]))


def _spelt(reference: Json) -> str:
    return f"{reference['name']}@{reference.get('path', '')}"


def _names_now(link: Link, entry_name: str) -> list[str]:
    """Somebody may have made the same link under another name."""
    found = ends_by_name(calls.links_of(entry_name, entry_name.split("/")[3], [link.kind]))
    ours = key_of(link.kind, link.term_id, link.entry_id, link.column)
    return [name for name, ends in found.items() if ends and key_of(*ends) == ours]
