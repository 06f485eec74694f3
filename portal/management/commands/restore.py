import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection

from portal import progress
from portal.accounts.models import User
from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.operations.backups import restore
from portal.runtime.database import migrate
from portal.runtime.supervisor import only_portal_of
from portal.sources.models import Source
from portal.work.wake import forget_heartbeats, is_listening


class Command(DatabaseCommand):
    help = "Replace all that the portal holds with a backup. Stop the portal first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--yes", action="store_true", help="do not ask before replacing data")

    def handle(self, *args: Any, file: Path, yes: bool, **options: Any) -> None:
        with only_portal_of(settings.PORTAL_HOME, remedy="Stop it before a restore."):
            if not settings.PORTAL_PRIVATE_DATABASE and is_listening("quick"):
                raise PortalError(
                    "Workers have used this database in the last minute.", remedy="Stop them first."
                )
            if (Source.objects.exists() or User.objects.exists()) and not yes and not _agrees():
                raise PortalError("This portal holds data, which a restore replaces.", remedy="Add --yes.")
            progress.report(f"Restoring {file}")
            restore(file)
            # Its prepared statements are of the tables that are gone.
            connection.close()
            migrate(shared_too=True)
            forget_heartbeats()
        self.say(f"Restored {file}.")


def _agrees() -> bool:
    return sys.stdin.isatty() and input("Replace all that this portal holds? Type yes: ").strip() == "yes"
