from collections.abc import Sequence
from typing import Any

from django.db.models import Model, QuerySet

from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit.models import AuditRecord
from portal.db.rows import new_row


def draft(action: str, subject: Model, name: str, actor: Viewer = SYSTEM, **fields: Any) -> AuditRecord:
    return new_row(
        AuditRecord,
        action=action,
        actor_id=actor.pk,
        actor_name=actor.username,
        subject_type=subject._meta.label_lower,
        subject_id=subject.pk,
        subject_name=name,
        **fields,
    )


def record(action: str, subject: Model, name: str, actor: Viewer = SYSTEM, **fields: Any) -> None:
    draft(action, subject, name, actor, **fields).save()


def records_about(subject: Model, hidden_scopes: Sequence[int] = ()) -> QuerySet[AuditRecord]:
    """A record that also names something else has that thing's scope in its context."""
    records = AuditRecord.objects.filter(subject_type=subject._meta.label_lower, subject_id=subject.pk)
    return (
        records.exclude(context__has_key="scope", context__scope__in=hidden_scopes)
        if hidden_scopes
        else records
    )
