from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from django.contrib.auth.models import Group

from portal.accounts.models import Role, User
from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.pages import full_url
from portal.people import services, tokens
from portal.people.group_options import add_group_options, groups_after
from portal.people.groups import known_group_names


class Command(DatabaseCommand):
    help = "Add and change people, list them, or print a one-time sign-in link."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        change = actions.add_parser("set", help="add a person, or change one")
        change.add_argument("name")
        change.add_argument("--role", choices=Role.values)
        change.add_argument("--email")
        change.add_argument("--sensitive", dest="can_see_sensitive", action=BooleanOptionalAction)
        change.add_argument("--active", dest="is_active", action=BooleanOptionalAction)
        add_group_options(change)
        actions.add_parser("list", help="list everyone")
        actions.add_parser("link", help="print a one-time sign-in link").add_argument("name")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "link":
            self.say(full_url("") + tokens.create_sign_in_path(services.active_user(options["name"])))
        elif options["action"] == "list":
            self._list(list(User.objects.order_by("username").prefetch_related("groups")))
        else:
            fields = ("role", "email", "can_see_sensitive", "is_active")
            changes = {field: options[field] for field in fields if options[field] is not None}
            own, known = Group.objects.filter(user__username=options["name"]), known_group_names()
            groups = groups_after([each.name for each in own], options)
            self._list([services.save_user(options["name"], actor=SYSTEM, groups=groups, **changes)])
            for name in set(groups or []) - set(known):
                self.note(f"{name} is a new group, which opens nothing yet.")

    def _list(self, users: list[User]) -> None:
        rows = [
            [
                user.username,
                user.email,
                user.role,
                "yes" if user.can_see_sensitive else "no",
                "yes" if user.is_active else "no",
                ", ".join(sorted(group.name for group in user.groups.all())),
            ]
            for user in users
        ]
        self.table(["Name", "Email", "Role", "Sensitive", "Active", "Groups"], rows)
