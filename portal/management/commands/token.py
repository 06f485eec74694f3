from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from portal.accounts.models import ApiToken, Role
from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.people import services, tokens


class Command(DatabaseCommand):
    help = "Print a new API token, or list or revoke tokens."

    def add_arguments(self, parser: ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--role", choices=Role.values, help="make a token with this role")
        what.add_argument("--list", action="store_true", help="list the tokens")
        what.add_argument("--revoke", type=int, metavar="ID", help="revoke the token with this id")
        parser.add_argument("--user", metavar="NAME", help="whose token it is; added if new (api-ROLE)")
        parser.add_argument("--name", default="", help="what the token is for")
        parser.add_argument(
            "--days", type=int, default=tokens.DEFAULT_DAYS, help="its lifetime (%(default)s)"
        )

    @transaction.atomic
    def handle(self, *args: Any, **options: Any) -> None:
        if role := options["role"]:
            user = services.active_user(options["user"] or f"api-{role}", role_if_new=role)
            self.say(tokens.create_token(user, role=role, name=options["name"], days=options["days"])[1])
        elif options["list"]:
            rows = [
                [token.pk, token.user.username, token.role, token.name, token.state, token.expires_at.date()]
                for token in ApiToken.objects.select_related("user")
            ]
            self.table(["Id", "User", "Role", "Name", "State", "Expires"], rows)
        elif token := ApiToken.objects.filter(pk=options["revoke"]).first():
            tokens.revoke_token(token, actor=SYSTEM)
            self.say(f"Token {token.pk} is revoked.")
        else:
            raise PortalError(f"There is no token {options['revoke']}.", remedy="--list shows them.")
