from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from portal.accounts.models import AccessScope
from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.sources import removal, runs, services
from portal.sources.health import health_of
from portal.sources.models import Source


class Command(DatabaseCommand):
    help = "Add, list, change and remove sources."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add-google", help="mirror Google Cloud projects")
        add.add_argument("projects", nargs="+", metavar="PROJECT")
        add.add_argument("--location", action="append", default=[], help="unless given, all in use are found")
        add.add_argument("--write-back", action="store_true", help="send edits to Dataplex")
        folder = actions.add_parser("add-files", help="catalogue a folder of files as a lake")
        folder.add_argument("name", metavar="NAME")
        folder.add_argument("path", metavar="PATH")
        actions.add_parser("list", help="list the sources")
        change = actions.add_parser("set", help="change a Google source")
        change.add_argument("name")
        change.add_argument("--location", dest="locations", action="append", help="'' finds all in use")
        change.add_argument("--write-back", action=BooleanOptionalAction)
        change.add_argument(
            "--describes-bigquery", action=BooleanOptionalAction, help="writes descriptions there"
        )
        change.add_argument("--sync-minutes", type=int, help="0 syncs only on demand")
        change.add_argument("--full-sync-hours", type=int, help="0 schedules no full sync")
        change.add_argument(
            "--job-project",
            dest="job_projects",
            action="append",
            help="another project that queries its tables",
        )
        change.add_argument("--feed", metavar="SUBSCRIPTION", help="follow a metadata change feed; '' stops")
        actions.add_parser("approve-deletions", help="let a held mass deletion go ahead").add_argument("name")
        remove = actions.add_parser("remove", help="remove a source from the portal")
        remove.add_argument("name")
        remove.add_argument("--with-entries", action="store_true", help="show what would be erased with it")
        remove.add_argument("--yes", action="store_true", help="erase that")

    def handle(self, *args: Any, **options: Any) -> None:
        match options["action"]:
            case "add-google":
                added = services.add_google_sources(
                    options["projects"],
                    locations=options["location"],
                    write_back=options["write_back"],
                    actor=SYSTEM,
                )
                self._list(added)
                self.note("A running portal syncs them by itself; `portal sync` does it now.")
            case "add-files":
                self._list(
                    [source := services.add_files_source(options["name"], options["path"], actor=SYSTEM)]
                )
                if AccessScope.objects.filter(pk=source.scope_id, is_held=True).exists():
                    self.note(f"Only admins see it until `portal scope open source:{source.name}`.")
                self.note("A running portal discovers its tables by itself; `portal sync` does it now.")
            case "list":
                self._list(list(Source.objects.select_related("last_run")))
            case "set":
                changes = {field: options[field] for field in services.SETTINGS if options[field] is not None}
                self._list(
                    [services.change_source(services.source_named(options["name"]), actor=SYSTEM, **changes)]
                )
            case "approve-deletions":
                runs.approve_deletions(services.source_named(options["name"]), actor=SYSTEM)
                self.say("Approved. A sync has been started; `portal sync` waits for it.")
            case "remove":
                self._remove(services.source_named(options["name"]), options["with_entries"], options["yes"])

    def _remove(self, source: Source, with_entries: bool, is_agreed: bool) -> None:
        if with_entries and (counts := removal.contents_of(source)):
            self.table(
                ["Erased from the portal", "Count"], [[name, f"{count:,}"] for name, count in counts.items()]
            )
            if not is_agreed:
                self.say("Nothing has been removed yet. Add --yes to erase these for good.")
                return
        removal.remove_source(source, actor=SYSTEM, with_entries=with_entries)
        self.say(f"Removed {source.name}.")

    def _list(self, sources: list[Source]) -> None:
        if not sources:
            self.say(
                "No sources yet. Add one with `portal source add-google`, "
                "`add-files` or `portal import_entries`."
            )
            return
        rows = [
            [
                source.name,
                source.kind,
                source.path or ", ".join(source.locations) or "all locations",
                "on" if source.write_back else "off",
                health_of(source).status,
                f"{source.last_success_at:%Y-%m-%d %H:%M} UTC" if source.last_success_at else "never",
            ]
            for source in sources
        ]
        self.table(["Name", "Kind", "Reads", "Write-back", "Status", "Last good sync"], rows)
