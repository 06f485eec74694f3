from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from portal.as_code.kinds import export_to
from portal.commands import DatabaseCommand


class Command(DatabaseCommand):
    help = "Write curated metadata as YAML, which `apply` reads."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", metavar="DIR")

    def handle(self, *args: Any, **options: Any) -> None:
        files = export_to(Path(options["folder"]).expanduser())
        self.say(f"Wrote {len(files):,} file{'' if len(files) == 1 else 's'} to {options['folder']}.")
