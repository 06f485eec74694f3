import contextlib
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction

from catalog_app.index import backlog
from catalog_app.mirror.export_file import export_files
from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.files.text import add_encoding_option, checked_encoding
from portal.sources.follow import follow, problem_lines
from portal.sources.runs import cancel_run, start_run
from portal.sources.services import export_source
from portal.work.models import Job
from portal.work.runs import SyncRun
from portal.work.wake import is_listening

_BYTES_WORTH_A_HELPER = 20_000_000


class Command(DatabaseCommand):
    help = "Load a Dataplex export: a JSON Lines file, or a folder of them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", metavar="PATH")
        add_encoding_option(parser)
        parser.add_argument("--source", default="export", metavar="NAME", help="the source's name (export)")

    def handle(self, *args: Any, **options: Any) -> None:
        path = Path(options["path"]).expanduser().resolve()
        if not _is_text(str(path)):
            raise PortalError("The path's name is not valid UTF-8.", remedy="Rename it.")
        is_large = sum(file.stat().st_size for file in export_files(path)) > _BYTES_WORTH_A_HELPER
        run = self._start(options["source"], path, checked_encoding(options["encoding"]))
        try:
            with backlog.own_helper() if is_large and not is_listening("sync") else contextlib.nullcontext():
                follow([run], own_jobs=True)
        except KeyboardInterrupt:
            cancel_run(run, actor=SYSTEM)
            self.note("Stopped. What was loaded stays; run the command again for the rest.")
            raise
        for line in problem_lines(run):
            self.note(line)
        self.say(f"{run.source.name}: {run.summary} ({run.seconds:.1f} s)")
        if run.state != SyncRun.State.SUCCEEDED:
            raise PortalError("Not all of the export was loaded. What could be read is in the portal.")

    def _start(self, name: str, path: Path, encoding: str) -> SyncRun:
        # An import reads its source's path, so the one before must end before that changes.
        while True:
            with transaction.atomic():
                source = export_source(name, str(path), actor=SYSTEM)
                # Workers may run on a machine that cannot see the file.
                run, ours = start_run(source, started_by="command", head_start=settings.PORTAL_LEASE_SECONDS)
                if ours:
                    Job.objects.filter(run=run).update(payload={"encoding": encoding})
                    return run
                transaction.set_rollback(True)
            self.note(f"Finishing an earlier import into {name} first.")
            follow([run], own_jobs=True)


def _is_text(name: str) -> bool:
    return name.encode(errors="replace").decode() == name
