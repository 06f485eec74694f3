from typing import Any

import django_filters
from django import forms

from portal.accounts.models import User
from portal.audit.models import AuditRecord

_DAY = forms.DateInput({"type": "date"})


class AuditFilter(django_filters.FilterSet):
    actor = django_filters.CharFilter("actor_name", "icontains", label="Who")
    action = django_filters.CharFilter("action", "icontains", label="Action")
    subject = django_filters.CharFilter("subject_name", "icontains", label="On what")
    since = django_filters.DateFilter("at", "date__gte", label="From", widget=_DAY)
    until = django_filters.DateFilter("at", "date__lte", label="To", widget=_DAY)

    class Meta:
        model = AuditRecord
        fields: list[str] = []


def values_for(record: AuditRecord, user: User) -> dict[str, Any]:
    """Returns the record's values before and after. Being an admin gives no right to sensitive values."""
    is_masked = bool(record.context.get("sensitive")) and not user.can_see_sensitive
    before, after = (None, None) if is_masked else (record.before, record.after)
    return {"before": before, "after": after, "masked": is_masked}
