from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from lineage_app.graph.models import Process
from lineage_app.graph.services import remove_process
from lineage_app.json_fields import typed, unpacked
from lineage_app.openlineage.services import receive_event
from portal import progress
from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.files.text import add_encoding_option

_LARGEST_FILE = 500_000_000
_MOST_PROBLEMS = 20


class Command(DatabaseCommand):
    help = "List and remove the jobs behind lineage, and load OpenLineage events from files."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("jobs", help="list jobs").add_argument(
            "text", nargs="?", type=typed, default="", metavar="TEXT"
        )
        actions.add_parser("remove", help="retire a job's links").add_argument("id", type=int, metavar="ID")
        load = actions.add_parser("load", help="load events: one, a list, or one a line")
        load.add_argument("files", nargs="+", type=Path, metavar="FILE")
        add_encoding_option(load)

    def handle(self, *args: Any, **options: Any) -> None:
        match options["action"]:
            case "jobs":
                found = Process.objects.filter(name__icontains=options["text"])
                rows = list(map(list, found.values_list("pk", "origin", "namespace", "name")[:1000]))
                self.table(["Id", "Origin", "Namespace", "Name"], rows) if rows else self.say(
                    "No job is recorded."
                )
            case "remove":
                if (process := Process.objects.filter(pk=options["id"]).first()) is None:
                    raise PortalError(
                        f"There is no job {options['id']}.", remedy="`portal lineage jobs` lists them."
                    )
                remove_process(process, actor=SYSTEM)
                self.say(f"Retired the links of {process.name}.")
            case "load":
                self._load(options["files"], options["encoding"])

    def _load(self, files: list[Path], encoding: str) -> None:
        loaded = skipped = 0
        for place, event in (each for path in files for each in _events_in(path, encoding)):
            try:
                receive_event(event, forward=False)
                loaded += 1
                progress.report(f"Loaded {loaded:,} events")
            except PortalError as error:
                self.note(f"{place} was skipped. {error}")
                if (skipped := skipped + 1) >= _MOST_PROBLEMS and not loaded:
                    break
        self.say(f"Loaded {loaded:,} event{'s' * (loaded != 1)}.")
        if skipped or not loaded:
            raise PortalError("Not all events were loaded." if skipped else "The files hold no event.")


def _events_in(path: Path, encoding: str) -> Iterator[tuple[str, bytes]]:
    try:
        with path.open("rb") as file:
            content = unpacked(file.read(_LARGEST_FILE + 1), _LARGEST_FILE, path.name, encoding)
    except OSError as error:
        raise PortalError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        whole = orjson.loads(content)
    except orjson.JSONDecodeError:
        lines = enumerate(content.splitlines(), 1)
        yield from ((f"{path.name}, line {number}", line) for number, line in lines if line.strip())
    else:
        listed = enumerate(whole if isinstance(whole, list) else [whole], 1)
        yield from ((f"{path.name}, event {number}", orjson.dumps(each)) for number, each in listed)
