"""What the portal's commands share."""

import contextlib
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser
from django.db import OperationalError, connections

from portal.errors import PortalError
from portal.runtime.database import migrate
from portal.runtime.private import PrivateServices
from portal.terminal import printable


@contextlib.contextmanager
def open_database() -> Iterator[None]:
    """Uses the running services, or starts and stops them itself."""
    with PrivateServices(settings.PORTAL_HOME), using_database():
        migrate(shared_too=False)
        yield


@contextlib.contextmanager
def using_database() -> Iterator[None]:
    """Explains a database that does not answer, and closes the connection afterwards."""
    try:
        yield
    except OperationalError as error:
        raise database_unavailable(error) from error
    finally:
        connections.close_all()


class EarlyCommand(BaseCommand):
    """Shows a command on files to call_command. portal.cli runs its module without starting Django."""

    requires_system_checks: list[str] = []
    # With HELP, add_arguments and run, which takes the options and a function that prints.
    module: ModuleType

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        self.help = self.module.HELP
        return super().create_parser(prog_name, subcommand, **options)

    def add_arguments(self, parser: CommandParser) -> None:
        self.module.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        if code := self.module.run(options, self.stdout.write):
            raise SystemExit(code)


class DatabaseCommand(BaseCommand):
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }

    def run_from_argv(self, argv: list[str]) -> None:
        # Bad arguments and --help should not wait for a database.
        self._called_from_command_line = True
        self.create_parser(argv[0], argv[1]).parse_args(argv[2:])
        with open_database():
            super().run_from_argv(argv)

    def say(self, text: str) -> None:
        self.stdout.write(printable(text))

    def note(self, text: str) -> None:
        self.stderr.write(printable(text), style_func=str)

    def table(self, headings: list[str], rows: list[list[Any]]) -> None:
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        table = Table(*headings, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*(Text(printable(str(cell))) for cell in row))
        console = Console(width=400, color_system=None)
        with console.capture() as captured:
            console.print(table)
        self.stdout.write("\n".join(line.rstrip() for line in captured.get().splitlines()))


def database_unavailable(error: Exception) -> PortalError:
    remedy = (
        "See postgres.log in the home's logs." if settings.PORTAL_PRIVATE_DATABASE else "Check DATABASE_URL."
    )
    return PortalError(f"The database is unavailable: {str(error).splitlines()[0]}.", remedy=remedy)
