from django import template

from portal.outbox.decisions import conflict_version
from portal.outbox.kinds import Dispute, write_for
from portal.outbox.models import OutboxItem

register = template.Library()
register.filter(conflict_version)


@register.filter
def written_to(item: OutboxItem) -> str:
    return write_for(item).system


@register.simple_tag(takes_context=True)
def disputes_of(context: template.RequestContext, item: OutboxItem) -> list[Dispute]:
    return write_for(item).disputes(context["user"]) if item.state == OutboxItem.State.CONFLICT else []
