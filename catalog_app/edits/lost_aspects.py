"""Restores or dismisses the aspects that people wrote, and that then vanished upstream."""

import uuid

from django.db import transaction
from django.db.models import QuerySet

from catalog_app.aspects.merge import applied, value_at
from catalog_app.aspects.models import RemoteAspect
from catalog_app.edits.editor import OwnershipEditor
from catalog_app.entries.models import Entry
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.db.locks import lock_catalog


def lost_aspects(entry: Entry) -> QuerySet[RemoteAspect]:
    return entry.remote_aspects.filter(restorable=True).select_related("type").order_by("path", "type__key")


@transaction.atomic
def restore_lost_aspects(entry: Entry, *, actor: Viewer) -> int:
    editor = OwnershipEditor([entry.pk], actor=actor, batch=uuid.uuid4(), how="restore of a lost aspect")
    lost = list(lost_aspects(entry))
    for remote in lost:
        aspect, data = editor.aspect(entry.pk, remote.type, remote.path), remote.data
        pair = editor.rules.paired_fields(remote.type, remote.path)
        if pair and value_at(aspect.data, pair[0]) not in (None, value_at(data, pair[0])):
            # The entry has another team by now, so the lost team's on-call stays away.
            data = applied(data, {pair[1]: None})
        # What somebody has written since is newer, and stays.
        editor.edit(entry.pk, aspect, data | aspect.data, action="aspect.restored")
    editor.save()
    lost_aspects(entry).update(restorable=False)
    return len(lost)


@transaction.atomic
def dismiss_lost_aspects(entry: Entry, *, actor: Viewer) -> int:
    lock_catalog()
    if count := lost_aspects(entry).update(restorable=False):
        log.record("aspect.loss_dismissed", entry, entry.label, actor, after={"aspects": count})
    return count
