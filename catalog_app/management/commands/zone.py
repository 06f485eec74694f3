from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from django.db import transaction

from catalog_app.discovery.settings import NAMES, add_reading_options
from catalog_app.lakes import services
from catalog_app.lakes.models import Action, Zone
from catalog_app.lakes.presenters import settings_in_words
from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.errors import PortalError


class Command(DatabaseCommand):
    help = "List zones and what needs attention in them, or change how a folder's zone is discovered."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="list the zones, their settings and their actions")
        change = actions.add_parser("set", help="change a zone of a folder")
        change.add_argument("zone", metavar="SOURCE.ZONE")
        place = change.add_mutually_exclusive_group()
        place.add_argument("--type", choices=Zone.Type.values)
        place.add_argument(
            "--asset", metavar="FOLDER", help="override the settings for this folder in the zone"
        )
        change.add_argument("--discovery", dest="enabled", action=BooleanOptionalAction)
        change.add_argument("--schedule", metavar="CRON")
        add_reading_options(change)
        change.add_argument("--unset", action="append", default=[], choices=NAMES, metavar="SETTING")

    def handle(self, *args: Any, **options: Any) -> None:
        zones = list(Zone.objects.select_related("lake__source").order_by("lake__resource_id", "resource_id"))
        if options["action"] == "set":
            zones = [each for each in zones if each.label == options["zone"]][:1]
            if not zones:
                raise PortalError(
                    f"There is no zone {options['zone']!r}.",
                    remedy="`portal zone list` shows them. A new folder has none until `portal sync`.",
                )
            self._change(zones[0], options)
            self.note("A running portal discovers it again by itself; `portal sync` does it now.")
        self.table(["Zone", "Type", "Asset", "Settings"], [row for zone in zones for row in _rows_of(zone)])
        for action in Action.objects.filter(zone__in=zones) if options["action"] == "list" else []:
            self.say(f"{action.zone}, {action.kind}: {action.message} {action.remedy}")

    @transaction.atomic
    def _change(self, zone: Zone, options: dict[str, Any]) -> None:
        given = dict.fromkeys(options["unset"]) | {
            name: options[name] for name in NAMES if options[name] is not None
        }
        if options["asset"] is None:
            services.change_zone(zone, given | {"type": options["type"]}, actor=SYSTEM)
        else:
            services.change_asset(
                services.add_asset(zone, options["asset"], actor=SYSTEM), given, actor=SYSTEM
            )


def _rows_of(zone: Zone) -> list[list[str]]:
    return [
        [
            zone.label,
            zone.type,
            asset.path or ".",
            "; ".join(map(": ".join, settings_in_words(zone.settings | asset.settings))),
        ]
        for asset in zone.assets.all()
    ] or [[zone.label, zone.type, "", ""]]
