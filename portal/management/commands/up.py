import contextlib
import http.client
import os
import socket
import sys
import threading
import time
import webbrowser
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand
from django.db import connections
from django.urls import reverse

from portal import progress
from portal.commands import DatabaseCommand, using_database
from portal.errors import PortalError
from portal.people import services as people_services
from portal.people import tokens
from portal.runtime import supervisor
from portal.runtime.broker import check_answers
from portal.runtime.database import migrate
from portal.runtime.forks import run_apart
from portal.runtime.private import PrivateServices
from portal.runtime.processes import wait_until
from portal.sources.follow import follow, problem_lines
from portal.sources.runs import start_run
from portal.sources.services import checked_folder, source_for_folder
from portal.terminal import printable
from portal.work.wake import forget_heartbeats, is_listening, wake

_LONGEST_START_SECONDS = 120


class Command(BaseCommand):
    help = "Start the portal: database, broker, web server, workers and scheduler."
    requires_system_checks: list[str] = []
    suppressed_base_arguments = DatabaseCommand.suppressed_base_arguments
    takes_folder = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        if self.takes_folder:
            parser.add_argument("path", nargs="?", metavar="PATH", help="a folder of files to catalogue")
        parser.add_argument("--port", type=int, default=8000, help="8000 unless given; 0 for any free port")
        parser.add_argument("--no-browser", action="store_true", help="do not open a browser")

    def check_database(self) -> None:
        """Runs before anything is written to the database."""

    def prepare(self) -> list[str]:
        """Runs with the database migrated, before the portal is announced. Returns what to say then."""
        return []

    def handle(self, *args: Any, **options: Any) -> None:
        home, path = settings.PORTAL_HOME, options.get("path")
        folder = None if path is None else checked_folder(path)
        with (
            contextlib.suppress(KeyboardInterrupt),
            supervisor.only_portal_of(home) as address_file,
            supervisor.listen(options["port"]) as listener,
            PrivateServices(home) as services,
        ):
            address = f"http://{supervisor.LOOPBACK}:{listener.getsockname()[1]}"
            children = self._children(listener)

            def revive() -> None:
                services.revive()
                for child in children:
                    child.revive()

            check_answers(settings.REDIS_URL)
            run_apart(self._set_up_database)
            try:
                with supervisor.running(children):
                    port, opens_browser = listener.getsockname()[1], not options["no_browser"]
                    lines, link = run_apart(lambda: self._start(folder, port, opens_browser), revive)
                    address_file.write_text(f"{address}/")
                    self.stdout.write("\n".join([*lines, f"Ready: {address}/"]))
                    self.stdout.flush()
                    if link:
                        _open_in_browser(link)
                    while True:
                        time.sleep(1)
                        revive()
            finally:
                # So that `sync` does the work itself, without waiting for workers that are gone.
                with contextlib.suppress(Exception):
                    forget_heartbeats()
                connections.close_all()
        print("Stopped.", file=sys.stderr)

    @using_database()
    @progress.shown("Bringing the database up to date")
    def _set_up_database(self) -> None:
        self.check_database()
        migrate(shared_too=True)
        forget_heartbeats()

    @using_database()
    @progress.shown("Starting")
    def _start(self, folder: Path | None, port: int, opens_browser: bool) -> tuple[list[str], str]:
        """Returns what to say once the portal is ready, and a link for the browser."""
        lines = self.prepare() + (self._discover(folder) if folder else [])
        _wait_until_ready(port)
        try:
            admin = people_services.local_admin()
        except PortalError as error:
            return [*lines, f"No sign-in link: {error}"], ""

        def link() -> str:
            return f"http://{supervisor.LOOPBACK}:{port}{tokens.create_sign_in_path(admin)}"

        return [*lines, f"Sign in (works once, within an hour): {link()}"], link() if opens_browser else ""

    def _discover(self, folder: Path) -> list[str]:
        run, _ = start_run(source_for_folder(str(folder)), started_by="command")
        follow([run])
        return [printable(each) for each in (f"{run.source.name}: {run.summary}", *problem_lines(run))]

    def _children(self, listener: socket.socket) -> list[supervisor.Child]:
        home = settings.PORTAL_HOME
        web = supervisor.web_program(listener, settings.PORTAL_WEB_WORKERS)
        others = supervisor.worker_programs(settings.PORTAL_SYNC_WORKERS, settings.PORTAL_SCAN_WORKERS)
        children = [supervisor.Child(home, name, program) for name, program in others.items()]
        return [supervisor.Child(home, "web", web, (listener.fileno(),)), *children]


def _wait_until_ready(port: int) -> None:
    def ready() -> bool:
        time.sleep(0.05)
        return _serves_pages(port) and all(map(is_listening, ("quick", "sync", "scans")))

    wake("portal.tick")
    wake("portal.work_on_jobs")
    wake("portal.work_on_scans")
    if not wait_until(ready, _LONGEST_START_SECONDS):
        raise PortalError("The portal did not come up.", remedy=f"See {settings.PORTAL_HOME / 'logs'}.")


def _serves_pages(port: int) -> bool:
    connection = http.client.HTTPConnection(supervisor.LOOPBACK, port, timeout=1)
    try:
        connection.request("GET", reverse("sign-in"))
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def _open_in_browser(url: str) -> None:
    # Without a screen, Python would start a text browser in this terminal.
    if sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
