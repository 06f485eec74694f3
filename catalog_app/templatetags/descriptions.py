from django import template

from catalog_app.aspects.html import description_start

register = template.Library()
register.filter(description_start)
