import itertools
import json
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterable
from typing import Any

from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.operations import assumptions, checks
from portal.sources.models import Source


class Command(DatabaseCommand):
    help = "Check the servers, the credentials and each source, and say how to mend what is wrong."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", nargs="?", help="only this one")
        parser.add_argument(
            "--compare", metavar="SCAN", help="instead, run a Dataplex scan's last job again, on BigQuery"
        )
        parser.add_argument(
            "--assumptions", action="store_true", help="instead, test what the portal assumes of Google"
        )
        parser.add_argument(
            "--scratch-entry",
            default="",
            metavar="NAME",
            help="an entry whose overview that test may change and restore",
        )
        parser.add_argument("--json", action="store_true", dest="as_json")

    def handle(
        self, *args: Any, source: str | None, compare: str | None, as_json: bool, **options: Any
    ) -> None:
        found = []
        for each in self._findings(source, compare, options["assumptions"], options["scratch_entry"]):
            found.append(each)
            if not as_json:
                self.say(
                    f"{each.level:<8} {each.subject}: {each.text}"
                    + (f"\n{'':<9}{each.remedy}" if each.remedy else "")
                )
        levels = Counter(each.level for each in found)
        if as_json:
            self.stdout.write(json.dumps({"findings": [each._asdict() for each in found]}))
        else:
            self.say(", ".join(f"{level}: {count}" for level, count in levels.items()))
        if levels[checks.FAILED]:
            raise SystemExit(1)

    def _findings(
        self, name: str | None, scan: str | None, tests_assumptions: bool, scratch_entry: str
    ) -> Iterable[checks.Finding]:
        if scratch_entry and not tests_assumptions:
            raise PortalError("--scratch-entry goes with --assumptions.")
        if scan:
            return (finding for compare in checks.comparisons for finding in compare(scan))
        sources = list(Source.objects.filter(name=name) if name else Source.objects.exclude(kind="portal"))
        if name and not sources:
            raise PortalError(f"There is no source {name!r}.", remedy="`portal source list` lists them.")
        if tests_assumptions:
            trials = [assumptions.Trial(each, scratch_entry) for each in sources if each.is_google]
            if not trials:
                raise PortalError("There is no Google source to test on.", remedy="Add one, and sync it.")
            if scratch_entry and not any(
                scratch_entry.startswith(f"projects/{each.name}/") for each in sources
            ):
                raise PortalError(
                    "--scratch-entry takes the Dataplex name of an entry in one of the sources."
                )
            return assumptions.check_assumptions(trials)
        return itertools.chain(checks.check_servers(), checks.check_access(), checks.check_sources(sources))
