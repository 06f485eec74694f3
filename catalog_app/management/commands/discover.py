from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from catalog_app.discovery import command


class Command(BaseCommand):
    """For `help` and call_command. portal.cli runs it without starting Django."""

    help = command.HELP
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(command.report(options))
