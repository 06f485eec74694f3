import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from catalog_app.bulk import jobs
from catalog_app.bulk.drafts import draft_from_file
from catalog_app.bulk.models import BulkChange, BulkRow
from catalog_app.bulk.presenters import changes_in
from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.files.cells import content_of
from portal.files.text import add_encoding_option

State = BulkRow.State


class Command(DatabaseCommand):
    help = "Set owners and other aspects from a CSV, TSV or XLSX file. A file with a problem changes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("file", metavar="FILE", nargs="?")
        what.add_argument("--undo", type=int, metavar="ID", help="put back what a bulk change did")
        parser.add_argument("--dry-run", action="store_true", help="only show what would change")
        add_encoding_option(parser)
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        if not options["dry_run"]:
            self._finish_earlier_runs()
        if options["undo"] is not None:
            change = BulkChange.objects.filter(pk=options["undo"]).first()
            if change is None or options["dry_run"]:
                raise PortalError(
                    "An undo has no dry run." if change else f"There is no bulk change {options['undo']}."
                )
            change = jobs.finish(jobs.undo_change(change, actor=SYSTEM))
        else:
            change = jobs.finish(self._draft(Path(options["file"]).expanduser(), options["encoding"]))
            if not options["dry_run"] and not change.rows.filter(state=State.PROBLEM).exists():
                change = jobs.finish(jobs.apply_change(change, actor=SYSTEM))
        errors = list(
            change.rows.exclude(state=State.FOLLOWS).exclude(message="").values_list("message", flat=True)
        )
        (self._as_json if options["json"] else self._as_text)(change, errors)
        if change.applied_at is None:
            change.delete()
        if errors:
            raise PortalError(
                "Some rows were left as they are." if change.applied_at else "Nothing was changed."
            )

    def _finish_earlier_runs(self) -> None:
        """Otherwise a worker would finish one that was cut off later, over what this run does."""
        going = [BulkChange.State.APPLYING, BulkChange.State.UNDOING]
        for change in BulkChange.objects.filter(acting=None, state__in=going).order_by("id"):
            self.note(f"The bulk change {change.pk} had not ended, and is finished first.")
            jobs.finish(change)

    def _draft(self, path: Path, encoding: str) -> BulkChange:
        name = path.name.encode(errors="replace").decode()
        return draft_from_file(content_of(path), name, actor=SYSTEM, encoding=encoding)

    def _as_json(self, change: BulkChange, errors: list[str]) -> None:
        rows = [
            {
                "table": row.name,
                "column": row.column,
                "state": row.state,
                "changes": [vars(each) for each in changes_in(row)],
            }
            for row in change.rows.exclude(state=State.PROBLEM)
        ]
        for note in change.notes:
            self.note(note)
        self.stdout.write(
            json.dumps({"id": change.pk if change.applied_at else None, "rows": rows, "errors": errors})
        )

    def _as_text(self, change: BulkChange, errors: list[str]) -> None:
        for row in change.rows.filter(state__in=[State.READY, State.APPLIED]):
            told = ", ".join(
                f"{each.field}: {each.before or 'not set'} -> {each.after or 'not set'}"
                for each in changes_in(row)
            )
            self.say(f"{'.'.join(filter(None, [row.name, row.column]))}: {told}")
        for row in change.rows.filter(state=State.FOLLOWS):
            self.say(f"{row.name}: {row.message}")
        for line in [*change.notes, *errors]:
            self.note(line)
        counts = change.counts()
        self.say(
            ", ".join(
                f"{label.lower()}: {counts[state]:,}" for state, label in State.choices if state in counts
            ).capitalize()
            + "."
        )
        if change.state == BulkChange.State.APPLIED and counts.get(State.APPLIED):
            self.say(f"To undo it, run `portal assign_owners --undo {change.pk}`.")
