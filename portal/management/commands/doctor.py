import itertools
import json
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterable
from typing import Any

from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.operations import checks
from portal.sources.models import Source


class Command(DatabaseCommand):
    help = "Check the servers, the credentials and each source, and say how to mend what is wrong."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", nargs="?", help="only this one")
        parser.add_argument(
            "--compare", metavar="SCAN", help="instead, run a Dataplex scan's last job again, on BigQuery"
        )
        parser.add_argument("--json", action="store_true", dest="as_json")

    def handle(
        self, *args: Any, source: str | None, compare: str | None, as_json: bool, **options: Any
    ) -> None:
        found = []
        for each in self._findings(source, compare):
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

    def _findings(self, name: str | None, scan: str | None) -> Iterable[checks.Finding]:
        if scan:
            return (finding for compare in checks.comparisons for finding in compare(scan))
        sources = list(Source.objects.filter(name=name) if name else Source.objects.exclude(kind="portal"))
        if name and not sources:
            raise PortalError(f"There is no source {name!r}.", remedy="`portal source list` lists them.")
        return itertools.chain(checks.check_servers(), checks.check_access(), checks.check_sources(sources))
