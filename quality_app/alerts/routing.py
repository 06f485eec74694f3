"""Who hears of a table: its team's channels, or else the fallback and the people who own it."""

from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from catalog_app.ownership.models import Owner
from portal.accounts.models import User
from portal.accounts.viewer import Viewer
from portal.audit import log
from portal.errors import InvalidFields
from portal.people.services import active_people_at
from quality_app.alerts.models import Channel
from quality_app.alerts.transports import service_at
from quality_app.scans.models import Scan

_LONGEST_URL = 2000
_EXAMPLES = "a webhook's https:// address, mailtos:// or pagerduty://"


class Audience(NamedTuple):
    channels: list[Channel]
    people: list[User]

    def __bool__(self) -> bool:
        return bool(self.channels or self.people)


def audience_of(scan: Scan) -> Audience:
    owner_ids = scan.entry.owner_ids if scan.entry else []
    own = Channel.objects.filter(Q(team__in=owner_ids) | Q(team__merged_into__in=owner_ids))
    if channels := list(own):
        return Audience(channels, [])
    return Audience(list(Channel.objects.filter(team=None)), _owners_to_email(scan))


def _owners_to_email(scan: Scan) -> list[User]:
    """The owners who have an account, and may see the table."""
    addresses = [each["email"] for each in scan.entry.owners if each["email"]] if scan.entry else []
    people = active_people_at(addresses) if addresses and settings.PORTAL_SENDS_EMAIL else []
    return [person for person in people if may_be_told(person, scan.pk)]


def may_be_told(person: User, scan_id: int | None) -> bool:
    return bool(person.address) and Scan.objects.visible_to(person).filter(pk=scan_id or 0).exists()


def silent_scans(user: User) -> QuerySet[Scan]:
    """The scans that would alert no one."""
    scans = Scan.objects.visible_to(user).with_rules().judging()
    teams = list(Channel.objects.values_list("team", "team__merged_into"))
    if (None, None) in teams:
        return scans.none()
    heard = [merged or team for team, merged in teams]
    if settings.PORTAL_SENDS_EMAIL:
        people = dict(Owner.objects.people().values_list("address", "pk"))
        heard += [people[person.address] for person in active_people_at(people)]
    return scans.exclude(entry__owner_ids__overlap=heard).select_related("entry")


@transaction.atomic
def add_channel(team: Owner | None, name: str, url: str, *, actor: Viewer) -> Channel:
    service = service_at(url.strip()) if len(url) <= _LONGEST_URL else None
    if service is None:
        raise InvalidFields(
            {"url": f"This is no web address, and Apprise does not take it. Try {_EXAMPLES}."}
        )
    kind = str(service.service_name or "Other")[:100]
    channel = Channel.objects.create(
        team=team, name=name.strip()[:100] or kind, service=kind, url=url.strip()
    )
    log.record(
        "channel.added", channel, channel.name, actor, after={"team": team and team.name, "service": kind}
    )
    return channel


@transaction.atomic
def remove_channel(channel: Channel, *, actor: Viewer) -> None:
    log.record("channel.removed", channel, channel.name, actor, before={"service": channel.service})
    channel.delete()
