from typing import Any

from django import template

from catalog_app.entries.hidden_names import HiddenNames

register = template.Library()


@register.simple_tag(takes_context=True)
def without_hidden_names(context: template.RequestContext, value: Any, project: str) -> Any:
    return HiddenNames.for_user(context["user"]).in_json(value, project)
