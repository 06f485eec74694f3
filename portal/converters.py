from django.urls.converters import IntConverter


class IdConverter(IntConverter):
    """A number that fits a primary key."""

    regex = "[0-9]{1,18}"
