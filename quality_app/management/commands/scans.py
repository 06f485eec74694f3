import time
from argparse import ArgumentParser
from typing import Any

from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.pages import full_url
from quality_app.definitions.services import remove_scan, scan_named
from quality_app.runs import gates, services
from quality_app.scans.models import Scan, ScanRun


class Command(DatabaseCommand):
    help = "List, run, cancel and remove saved scans. `apply` saves them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="list the scans")
        run = actions.add_parser("run", help="run one and wait; exit 0 also on bad data, unlike `gate`")
        run.add_argument("scan", metavar="SCAN")
        run.add_argument(
            "--as-of", default="", metavar="TIME", help="the clock of a scan that the portal runs"
        )
        actions.add_parser("cancel", help="cancel its runs").add_argument("scan", metavar="SCAN")
        actions.add_parser("remove", help="remove it from the portal").add_argument("scan", metavar="SCAN")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "list":
            self._list(list(Scan.objects.with_rules().select_related("entry", "last_run")))
            return
        scan = scan_named(options["scan"], SYSTEM, ask_dataplex=options["action"] == "run")
        match options["action"]:
            case "run":
                clock = gates.read_clock(options["as_of"])
                self._follow(services.start_run(scan, as_of=clock, head_start=gates.head_start()))
            case "cancel":
                active = list(scan.runs.active())
                for run in active:
                    services.cancel_run(run, actor=SYSTEM)
                self.say(f"Cancelled {len(active)} run{'s' * (len(active) != 1)}.")
            case "remove":
                remove_scan(scan, actor=SYSTEM)
                self.say(
                    f"Removed {scan.name}." + (" Dataplex keeps its copy." if scan.is_in_dataplex else "")
                )

    def _list(self, scans: list[Scan]) -> None:
        rows = [
            [
                scan.full_name,
                scan.kind,
                scan.table_id,
                scan.cron or "on demand",
                f"{run.status}, {run.clock:%Y-%m-%d %H:%M} UTC" if (run := scan.last_run) else "never",
            ]
            for scan in scans
        ]
        if rows:
            self.table(["Name", "Kind", "Table", "Runs", "Last run"], rows)
        else:
            self.say("No scans yet. `portal apply FILE` saves one.")

    def _follow(self, run: ScanRun) -> None:
        from quality_app import reports

        gates.advance(run)
        while run.is_active:
            time.sleep(min(0.1 + run.seconds / 10, 5))
            gates.advance(run)
        if run.state != ScanRun.State.SUCCEEDED:
            raise PortalError(f"{run.scan.name} did not complete. {run.message}")
        if run.scan.is_profile:
            self.say(f"{run.scan.name} profiled {reports.plural(run.row_count or 0, 'row')}.")
        else:
            self.say(reports.quality_text(run.result, run.scan.name))
        self.say(full_url(run.get_absolute_url()))
