from django import template

from catalog_app.ownership.permissions import maintains_anything
from catalog_app.ownership.rules import departed_people
from catalog_app.teams.services import KnownTeams, NewTeam

register = template.Library()
register.filter(maintains_anything)


@register.simple_tag(takes_context=True)
def slip_in(context: template.RequestContext, name: str) -> NewTeam | None:
    """The new team that a name would add, if it looks like a known one. A page reads the teams once."""
    known = vars(context.request).setdefault("_known_teams", KnownTeams(context["user"]))
    return known.slip_in(name)


@register.simple_tag(takes_context=True)
def names_departed(context: template.RequestContext, text: str) -> bool:
    """Says whether the text names a deactivated person. A page reads those people once."""
    kept = vars(context.request)
    if "_departed" not in kept:
        kept["_departed"] = departed_people()
    return bool(kept["_departed"].occur_in(text[:1000]))
