"""Stores what another origin says of entries. An origin replaces and withdraws only its own aspect."""

from collections.abc import Mapping
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from catalog_app.aspects.merge import Data
from catalog_app.aspects.models import AspectType, RemoteAspect
from catalog_app.derived import REFRESH_BATCH, refresh_entries
from catalog_app.entries.names import CONTRIBUTED_PROJECT, TypeName
from catalog_app.entries.refresh_queue import Cause
from portal.db.locks import lock_catalog
from portal.db.rows import copy_rows, in_batches, new_row


class Contributor(NamedTuple):
    type_id: str
    title: str

    @property
    def name(self) -> TypeName:
        return TypeName(CONTRIBUTED_PROJECT, "global", self.type_id)

    def aspects(self) -> QuerySet[RemoteAspect]:
        return RemoteAspect.objects.filter(type__key=str(self.name))

    @transaction.atomic
    def contribute(self, said: Mapping[int, Data]) -> set[int]:
        """Stores the aspect's data for each entry id.

        Empty data withdraws. Returns the ids of the entries that changed.
        """
        if not said:
            return set()
        lock_catalog()
        stored = dict(self.aspects().filter(entry__any=list(said)).values_list("entry", "data"))
        changed = {pk: data for pk, data in said.items() if data != stored.get(pk, {})}
        if not changed:
            return set()
        defaults = self.name._asdict() | {"origin": AspectType.Origin.PORTAL, "display_name": self.title}
        own, _ = AspectType.objects.get_or_create(key=str(self.name), defaults=defaults)
        RemoteAspect.objects.filter(type=own, entry__any=list(changed)).delete()
        copy_rows(
            new_row(RemoteAspect, entry_id=pk, type_id=own.pk, data=data, changed_at=timezone.now())
            for pk, data in changed.items()
            if data
        )
        for batch in in_batches(changed, REFRESH_BATCH):
            refresh_entries(batch, Cause(f"import from {self.title}"))
        return set(changed)
