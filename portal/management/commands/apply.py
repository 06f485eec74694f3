import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from portal.as_code.kinds import apply_files
from portal.commands import DatabaseCommand
from portal.errors import PortalError


class Command(DatabaseCommand):
    help = "Show how YAML files differ from the portal, and apply them: whole, or not at all."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", metavar="PATH", help="a file, or a folder of them")
        parser.add_argument("--dry-run", action="store_true", help="only show the differences")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        outcome = apply_files(Path(options["path"]).expanduser(), dry_run=options["dry_run"])
        count = len(outcome.differences)
        if options["json"]:
            applied = not (options["dry_run"] or outcome.problems)
            changes = [vars(each) for each in outcome.differences]
            self.stdout.write(
                json.dumps({"applied": applied, "changes": changes, "errors": outcome.problems})
            )
        elif not outcome.problems:
            for difference in outcome.differences:
                self.say("\n  ".join([difference.subject, *difference.lines()]))
            verb = "Would apply" if options["dry_run"] else "Applied"
            self.say(f"{verb} {count:,} change{'' if count == 1 else 's'}." if count else "No changes.")
        if outcome.problems:
            self.note("\n".join(outcome.problems))
            raise PortalError("Nothing was applied.")
