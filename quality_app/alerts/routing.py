"""Which channels hear of a table: its team's, or else the fallback."""

from django.db import transaction
from django.db.models import Q, QuerySet

from catalog_app.ownership.models import Owner
from portal.accounts.models import User
from portal.audit import log
from portal.errors import InvalidFields
from quality_app.alerts.models import Channel
from quality_app.scans.models import Scan

_LONGEST_URL = 2000
_EXAMPLES = "mailtos://, https://hooks.slack.com/…, https://chat.googleapis.com/…, pagerduty:// or jsons://"


def channels_for(scan: Scan) -> list[Channel]:
    team = scan.entry.team_id if scan.entry else None
    own = Channel.objects.filter(Q(team=team) | Q(team__merged_into=team)) if team else []
    return list(own or Channel.objects.filter(team=None))


def silent_scans(user: User) -> QuerySet[Scan]:
    """Those that would alert no one."""
    scans, teams = (
        Scan.objects.visible_to(user).judging(),
        list(Channel.objects.values_list("team", "team__merged_into")),
    )
    if (None, None) in teams:
        return scans.none()
    return scans.exclude(entry__team__in=[merged or team for team, merged in teams]).select_related(
        "entry__team"
    )


@transaction.atomic
def add_channel(team: Owner | None, name: str, url: str, *, actor: User | None) -> Channel:
    from quality_app.alerts.sending import service_at

    service = service_at(url.strip()) if len(url) <= _LONGEST_URL else None
    if service is None:
        raise InvalidFields({"url": f"Apprise does not take this URL. It takes, among others, {_EXAMPLES}."})
    kind = str(service.service_name or "Other")[:100]
    channel = Channel.objects.create(
        team=team, name=name.strip()[:100] or kind, service=kind, url=url.strip()
    )
    log.record(
        "channel.added", channel, channel.name, actor, after={"team": team and team.name, "service": kind}
    )
    return channel


@transaction.atomic
def remove_channel(channel: Channel, *, actor: User | None) -> None:
    log.record("channel.removed", channel, channel.name, actor, before={"service": channel.service})
    channel.delete()
