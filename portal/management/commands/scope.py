from argparse import ArgumentParser
from typing import Any

from portal.accounts.models import AccessScope
from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.people.group_options import add_group_options, groups_after
from portal.people.restrictions import groups_of_scope, restrict_scope


class Command(DatabaseCommand):
    help = "Restrict a source or a dataset to groups, open it again, or list the restrictions."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        key = "source:NAME or bigquery:PROJECT.DATASET"
        restrict = actions.add_parser("restrict", help="show it only to admins and these groups")
        restrict.add_argument("key", help=key)
        add_group_options(restrict)
        actions.add_parser("open", help="show it to everyone who signs in").add_argument("key", help=key)
        actions.add_parser("list", help="list what is restricted")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "open":
            restrict_scope(options["key"], None, actor=SYSTEM)
        elif options["action"] == "restrict":
            groups = groups_after(groups_of_scope(options["key"]), options) or []
            scope = restrict_scope(options["key"], groups, actor=SYSTEM)
            for group in scope.groups.filter(user=None):
                self.note(f"Nobody is in the group {group.name} yet.")
        restricted = AccessScope.objects.filter(restricted=True).order_by("key").prefetch_related("groups")
        rows = [
            [
                scope.key,
                ", ".join(
                    ["admins (held)" if scope.is_held else "admins", *sorted(map(str, scope.groups.all()))]
                ),
            ]
            for scope in restricted
        ]
        if rows:
            self.table(["Scope", "Visible to"], rows)
        else:
            self.say("Nothing is restricted.")
