from argparse import ArgumentParser
from typing import Any

from portal.accounts.models import AccessScope
from portal.accounts.scopes import restrict_scope
from portal.commands import DatabaseCommand


class Command(DatabaseCommand):
    help = "Restrict a source or a dataset to groups, open it again, or list the restrictions."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        key = "source:NAME or bigquery:PROJECT.DATASET"
        restrict = actions.add_parser("restrict", help="show it only to admins and these groups")
        restrict.add_argument("key", help=key)
        restrict.add_argument("--group", action="append", default=[])
        actions.add_parser("open", help="show it to everyone who signs in").add_argument("key", help=key)
        actions.add_parser("list", help="list what is restricted")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] != "list":
            restrict_scope(options["key"], options.get("group"), actor=None)
        restricted = AccessScope.objects.filter(restricted=True).order_by("key").prefetch_related("groups")
        rows = [
            [scope.key, ", ".join(["admins", *(g.name for g in scope.groups.all())])] for scope in restricted
        ]
        if rows:
            self.table(["Scope", "Visible to"], rows)
        else:
            self.say("Nothing is restricted.")
