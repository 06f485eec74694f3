import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings

from lineage_app.dbt.artifacts import files_in, read_project
from lineage_app.dbt.jobs import start_import
from portal.accounts.viewer import SYSTEM
from portal.commands import DatabaseCommand
from portal.errors import PortalError
from portal.sources.follow import follow, problem_lines
from portal.work.runs import SyncRun


class Command(DatabaseCommand):
    help = "Load a dbt project's manifest, with its catalog and run results if they lie beside it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", metavar="DIR", help="dbt's target folder, or the project above it")
        parser.add_argument("--name", default="", help="the project's name; by default the manifest's")

    def handle(self, *args: Any, **options: Any) -> None:
        started = time.monotonic()
        project = read_project(files_in(Path(options["path"]).expanduser()), options["name"])
        run = start_import(project, actor=SYSTEM, head_start=settings.PORTAL_LEASE_SECONDS)
        follow([run], own_jobs=True)
        for line in problem_lines(run):
            self.note(line)
        tests = sum(each.id in project.tests for each in project.results)
        self.say(
            f"{run.source.name}: {run.summary}; {tests:,} test results ({time.monotonic() - started:.1f} s)"
        )
        if run.state != SyncRun.State.SUCCEEDED:
            raise PortalError("Not all of the project was loaded.")
