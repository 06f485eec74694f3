from django import template

from catalog_app.ownership.permissions import maintains_anything
from catalog_app.teams.services import KnownTeams, NewTeam

register = template.Library()
register.filter(maintains_anything)


@register.simple_tag(takes_context=True)
def slip_in(context: template.RequestContext, name: str) -> NewTeam | None:
    """The new team that a name would add, if it looks like a known one. A page reads the teams once."""
    known = vars(context.request).setdefault("_known_teams", KnownTeams(context["user"]))
    return known.slip_in(name)
