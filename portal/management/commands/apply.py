import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from portal.as_code.kinds import Outcome, apply_files
from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.files.text import add_encoding_option


class Command(DatabaseCommand):
    help = "Show how YAML files differ from the portal, and apply them: whole, or not at all."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", metavar="PATH", help="a file, or a folder of them")
        parser.add_argument("--dry-run", action="store_true", help="only show the differences")
        parser.add_argument(
            "--overwrite", action="store_true", help="also replace scans that were changed elsewhere"
        )
        add_encoding_option(parser)
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        path = Path(options["path"]).expanduser()
        outcome = apply_files(
            path, dry_run=options["dry_run"], overwrite=options["overwrite"], encoding=options["encoding"]
        )
        if options["json"]:
            report = {
                "applied": not (options["dry_run"] or outcome.problems),
                "changes": [vars(each) for each in outcome.differences],
                "drift": [vars(each) for each in outcome.drift],
                "warnings": outcome.warnings,
                "errors": outcome.problems + outcome.failures,
            }
            self.stdout.write(json.dumps(report))
        else:
            self._describe(outcome, "Would apply" if options["dry_run"] else "Applied")
        for warning in outcome.warnings:
            self.note(f"Warning: {warning}")
        if outcome.problems or outcome.failures:
            self.note("\n".join(outcome.problems + outcome.failures))
            raise PortalError(
                "Nothing was applied." if outcome.problems else "Not everything reached Dataplex."
            )

    def _describe(self, outcome: Outcome, verb: str) -> None:
        for drift in outcome.drift:
            self.say("\n  ".join([f"Drift in {drift.subject}, since it was last applied:", *drift.lines()]))
        if not outcome.problems:
            for difference in outcome.differences:
                self.say("\n  ".join([difference.subject, *difference.lines()]))
            count = len(outcome.differences)
            self.say(f"{verb} {count:,} change{'' if count == 1 else 's'}." if count else "No changes.")
