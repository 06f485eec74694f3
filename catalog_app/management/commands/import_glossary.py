import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from catalog_app.glossary.files import imports
from catalog_app.glossary.files.undo import undo_import
from catalog_app.terms.models import GlossaryImport
from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.files.cells import content_of
from portal.files.text import add_encoding_option

_LONGEST_SHOWN = 120


def _short(text: str) -> str:
    text = " ".join(text.split()) or "not set"
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


class Command(DatabaseCommand):
    help = "Add and change terms from a CSV, TSV or XLSX file. A file with an error changes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("file", metavar="FILE", nargs="?")
        what.add_argument("--undo", type=int, metavar="ID", help="put back what an import did")
        parser.add_argument(
            "--glossary", default="", metavar="ID", help="needed if there are several; a new one is made"
        )
        parser.add_argument("--dry-run", action="store_true", help="only show what would change")
        add_encoding_option(parser)
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        file = GlossaryImport()
        try:
            if options["undo"] is not None:
                file = self._undo(options["undo"], options["dry_run"])
            else:
                path = Path(options["file"]).expanduser()
                name, glossary = (
                    each.encode(errors="replace").decode() for each in (path.name, options["glossary"])
                )
                file = imports.read_import(
                    content_of(path), name, glossary, actor=SYSTEM, encoding=options["encoding"]
                )
                (imports.preview if options["dry_run"] else imports.apply_import)(file, actor=SYSTEM)
        except PortalError as error:
            if not (file.errors or options["json"]):
                raise
            file.errors = file.errors or [str(error)]
        for line in [*file.notes, *file.errors]:
            self.note(line)
        if options["json"]:
            self.stdout.write(json.dumps({"id": file.pk, "terms": file.terms, "errors": file.errors}))
        elif not file.errors:
            self._as_text(file)
        if file.errors:
            raise PortalError("Nothing was changed.")

    def _undo(self, pk: int, is_dry_run: bool) -> GlossaryImport:
        file = GlossaryImport.objects.filter(pk=pk).first()
        if file is None or is_dry_run:
            raise PortalError("An undo has no dry run." if file else f"There is no import {pk}.")
        return undo_import(file, actor=SYSTEM)

    def _as_text(self, file: GlossaryImport) -> None:
        if file.state == GlossaryImport.State.UNDONE:
            self.say(f"The import of {file.file_name} is undone.")
            return
        lines = []
        for term in (each for each in file.terms if each["change"] != "unchanged"):
            lines.append(f"{term['name']}: {term['change']}")
            for cell in (each for each in term["cells"] if each["before"] or each["field"] != "name"):
                before = "" if term["change"] == "new" else f"{_short(cell['before'])} -> "
                lines.append(f"  {cell['field']}: {before}{_short(cell['after'])}")
        told = ", ".join(f"{count:,} {change}" for change, count in imports.counts_of(file).items() if count)
        lines.append(f"{'Imported into' if file.pk else 'Would import into'} {file.glossary_key}: {told}.")
        if file.pk:
            lines.append(f"To undo it, run `portal import_glossary --undo {file.pk}`.")
        self.say("\n".join(lines))
