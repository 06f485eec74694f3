from django import template

from catalog_app.conversations.models import Follow
from portal.accounts.models import User

register = template.Library()


@register.simple_tag
def is_following(user: User, entry_id: int) -> bool:
    return Follow.objects.filter(user=user, entry=entry_id).exists()
