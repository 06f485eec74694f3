"""What being in a group gives a person at sign-on: a role, and a place in teams."""

from collections.abc import Callable

from django.db import transaction

from portal.accounts.models import GroupRule, Role, User, rank
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.errors import InvalidFields
from portal.people.groups import new_group_name
from portal.people.services import save_user

# Called with a person, the names of the teams that rules give them, and of all teams that rules name.
team_listeners: list[Callable[[User, set[str], set[str]], None]] = []


@transaction.atomic
def add_rule(group: str, role: str = "", team: str = "", *, actor: Viewer) -> GroupRule:
    if not (role or team):
        raise InvalidFields({"role": "Give a role, a team, or both."})
    if team and not any(map(str.isalnum, team)):
        raise InvalidFields({"team": "A team's name needs a letter or a digit."})
    group = new_group_name(group)
    rule, is_new = GroupRule.objects.get_or_create(group=group, role=role, team=team)
    if is_new:
        log.record("group_rule.added", rule, group, actor, after={"role": role, "team": team})
    return rule


@transaction.atomic
def remove_rule(rule: GroupRule, *, actor: Viewer) -> None:
    log.record("group_rule.removed", rule, rule.group, actor, before={"role": rule.role, "team": rule.team})
    rule.delete()


def follow_groups(user: User, groups: list[str]) -> User:
    """Once a rule gives a role, rules alone decide roles; likewise for the members of each team."""
    rules = list(GroupRule.objects.all())
    own = [each for each in rules if each.group in groups]
    role = max([Role.VIEWER, *(each.role for each in own if each.role)], key=rank)
    changes = {"role": role} if any(each.role for each in rules) else {}
    user = save_user(user.username, actor=SYSTEM, groups=groups, **changes)
    for listener in team_listeners:
        listener(user, {each.team for each in own} - {""}, {each.team for each in rules} - {""})
    return user
