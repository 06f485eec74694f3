from typing import Any

from django.db.models import Model, QuerySet

from portal.accounts.models import User
from portal.audit.models import AuditRecord


def draft(action: str, subject: Model, name: str, actor: User | None = None, **fields: Any) -> AuditRecord:
    return AuditRecord(
        action=action,
        actor=actor,
        actor_name=actor.username if actor else "",
        subject_type=subject._meta.label_lower,
        subject_id=subject.pk,
        subject_name=name,
        **fields,
    )


def record(action: str, subject: Model, name: str, actor: User | None = None, **fields: Any) -> None:
    draft(action, subject, name, actor, **fields).save()


def records_about(subject: Model) -> QuerySet[AuditRecord]:
    return AuditRecord.objects.filter(subject_type=subject._meta.label_lower, subject_id=subject.pk)
