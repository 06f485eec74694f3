import shlex

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from portal.errors import PortalError
from portal.home import ASSETS
from portal.management.commands import up
from portal.sources.models import Source

EXAMPLE = ASSETS / "examples" / "retail"


class Command(up.Command):
    help = "Start the portal with a generated retailer's catalog, in a home apart from real data."

    def check_database(self) -> None:
        if (
            settings.PORTAL_PRIVATE_DATABASE
            or Source._meta.db_table not in connection.introspection.table_names()
        ):
            return
        names = set(Source.objects.values_list("name", flat=True))
        if names and "retail" not in names:
            raise PortalError(
                "DATABASE_URL names a database with sources of its own, and the example would mix with them.",
                remedy="Unset DATABASE_URL to run the demo.",
            )

    def prepare(self) -> None:
        for line in (EXAMPLE / "commands.txt").read_text().splitlines():
            if words := shlex.split(line, comments=True):
                call_command(*(word.replace("$EXAMPLE", str(EXAMPLE)) for word in words), stdout=self.stdout)
        home = shlex.quote(str(settings.PORTAL_HOME))
        self.stdout.write(f"Other commands reach this demo with PORTAL_HOME={home}")
