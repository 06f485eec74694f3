from argparse import ArgumentParser
from typing import Any

from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.outbox.delivery import deliver_one
from portal.sources.follow import follow, problem_lines
from portal.sources.models import Source
from portal.sources.runs import start_run
from portal.sources.services import source_named
from portal.work import jobs
from portal.work.runs import SyncRun
from portal.work.wake import is_listening


class Command(DatabaseCommand):
    help = "Sync one source, or every project and folder, and wait for it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", nargs="?", metavar="SOURCE")
        parser.add_argument("--full", action="store_true", help="read every entry, changed or not")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["source"]:
            sources = [source_named(options["source"])]
        else:
            sources = list(Source.objects.filter(kind__in=[Source.Kind.GOOGLE, Source.Kind.FILES]))
        if not sources:
            self.say("There is no source to sync. Add one with `portal source add-google` or `add-files`.")
            return
        runs = self._sync(sources, options["full"])
        if not is_listening("sync"):
            # With no workers, this command is the only one that would ever get to these.
            while jobs.work_on_one(jobs.due_jobs().filter(run=None)) or deliver_one():
                pass
        for run in runs:
            self.say(f"{run.source.name}: {run.state} in {run.seconds:.1f} s; {run.summary}")
            for line in problem_lines(run):
                self.note(f"  {line}")
        if failed := [run.source.name for run in runs if run.state != SyncRun.State.SUCCEEDED]:
            raise PortalError(f"{len(failed)} of {len(runs)} sources did not sync: {', '.join(failed)}.")

    def _sync(self, sources: list[Source], full: bool) -> list[SyncRun]:
        started = [start_run(source, started_by="command", full=full) for source in sources]
        follow([run for run, _ in started])
        # A run that was already under way may have passed what changed since, so it does not count.
        runs = [
            run if ours else start_run(run.source, started_by="command", full=full)[0]
            for run, ours in started
        ]
        follow(runs)
        return runs
