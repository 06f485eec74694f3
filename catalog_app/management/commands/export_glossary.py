from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from catalog_app.glossary.files.imports import only_glossary
from catalog_app.glossary.files.sheet import glossary_as_sheet
from catalog_app.glossary.presenters import glossary_called
from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.files.sheet_writer import CONTENT_TYPES


class Command(DatabaseCommand):
    help = "Write a glossary's terms to a CSV, TSV or XLSX file that import_glossary reads back."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="its ending gives the format")
        parser.add_argument("--glossary", default="", metavar="ID", help="needed if there are several")

    def handle(self, *args: Any, **options: Any) -> None:
        path, wanted = (
            Path(options["file"]).expanduser(),
            options["glossary"].encode(errors="replace").decode(),
        )
        if (kind := path.suffix[1:].lower()) not in CONTENT_TYPES:
            raise PortalError(
                f"The file's name must end in one of {', '.join(f'.{each}' for each in CONTENT_TYPES)}."
            )
        glossary = glossary_called(wanted, SYSTEM) if wanted else only_glossary(SYSTEM)
        if glossary is None:
            raise PortalError(f"There is no glossary {wanted or 'yet'}.")
        try:
            path.write_bytes(glossary_as_sheet(glossary, kind, SYSTEM))
        except OSError as error:
            raise PortalError(f"{path} cannot be written: {error.strerror}.") from error
        self.say(f"Wrote {glossary.name} to {path}.")
