"""Tells the owners downstream and the recent readers of a table that a person has deprecated it."""

from django.db.models import Q, Value
from django.db.models.functions import Replace

from catalog_app.aspects.current import aspects_of
from catalog_app.aspects.lifecycle import status_of
from catalog_app.aspects.own_types import STATUS
from catalog_app.entries.hidden_names import names_a_hidden_entry
from catalog_app.entries.models import DEPRECATED, Entry
from catalog_app.ownership.models import Owner
from lineage_app.graph.cards import cards_for
from lineage_app.graph.lookup import card_of_entry
from lineage_app.graph.walks import walk
from lineage_app.usage.selectors import readers_of
from portal.accounts.models import User
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.audit.models import AuditRecord
from portal.inbox.models import Notice
from portal.people.services import active_people_at

_ACTION, _DEEPEST, _MOST_WALKED = "deprecation.announced", 10, 2000
_USE = "Use {}."


def announce(entry_ids: list[int]) -> None:
    """It is said once, and again if the date or the replacement changes."""
    deprecated = Entry.objects.filter(pk__any=entry_ids, lifecycle=DEPRECATED, edits__type__type_id=STATUS)
    for entry in deprecated.distinct():
        status, last = (
            status_of(entry, aspects_of(entry)),
            log.records_about(entry).filter(action=_ACTION).first(),
        )
        said = {"date": str(status.date or ""), "replacement": status.replacement}
        if not status.at or (last and (last.at > status.at or last.after == said)):
            continue
        parts = [f"{entry.label}, which you or your tables use, is deprecated.", status.reason]
        parts += [f"It is to go on {status.date:%-d %b %Y}."] if status.date else []
        parts += [_USE.format(status.replacement)] if status.replacement else []
        Notice.objects.bulk_create(
            Notice(user=each, scope_id=entry.scope_id, text=" ".join(parts), url=entry.get_absolute_url())
            for each in _people_using(entry)
        )
        log.record(_ACTION, entry, entry.label, after=said)


def unname_hidden_replacements(actor: Viewer) -> None:
    """Takes the replacements that are now restricted out of the news that named them."""
    records = AuditRecord.objects.filter(subject_type=Entry._meta.label_lower, action=_ACTION)
    named = set(records.exclude(after__replacement="").values_list("subject_id", "after__replacement"))
    entries = Entry.objects.in_bulk([pk for pk, _ in named])
    for entry, name in ((entries[pk], name) for pk, name in named if pk in entries):
        if names_a_hidden_entry(name, entry):
            news = Notice.objects.filter(url=entry.get_absolute_url())
            news.update(text=Replace("text", Value(f" {_USE.format(name)}")))


def _people_using(entry: Entry) -> list[User]:
    node = card_of_entry(entry).id
    reached = (
        walk(node, "downstream", _DEEPEST, SYSTEM, most_nodes=_MOST_WALKED).depths.keys() - {node}
        if node
        else set()
    )
    below = Entry.objects.filter(
        pk__any=[each.entry_id for each in cards_for(reached).values() if each.entry_id]
    )
    owners = Owner.objects.filter(
        pk__any={pk for ids in below.values_list("owner_ids", flat=True) for pk in ids}
    )
    addresses = {
        each.lower() for each in (*readers_of(node), *owners.values_list("address", flat=True)) if each
    }
    is_member = Q(pk__in=Owner.members.through.objects.filter(owner__in=owners).values("user"))
    return list(
        User.objects.filter(is_member | Q(pk__in=active_people_at(addresses).values("pk")), is_active=True)
    )
