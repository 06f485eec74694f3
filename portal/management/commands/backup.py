from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from portal.commands import DatabaseCommand
from portal.operations.backups import back_up


class Command(DatabaseCommand):
    help = "Write all that the portal holds to one file. The portal may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        back_up(file)
        self.say(f"Wrote {file}: {file.stat().st_size:,} bytes.")
