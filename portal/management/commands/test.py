from typing import Any

from django.core.management.base import BaseCommand

from portal.cli import become_pytest


class Command(BaseCommand):
    """Takes the place of Django's own `test` in the list of commands."""

    help = "Run the whole test suite. Arguments go to pytest."

    def handle(self, *args: str, **options: Any) -> None:
        become_pytest(list(args))
