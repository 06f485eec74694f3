import contextlib
import os
import time
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from portal.commands import DatabaseCommand, using_database
from portal.errors import PortalError
from portal.home import make_home
from portal.runtime import supervisor
from portal.runtime.database import migrate
from portal.runtime.forks import run_apart

_NEEDED = ("DATABASE_URL", "REDIS_URL", "PORTAL_SECRET_KEY", "PORTAL_BASE_URL")


class Command(BaseCommand):
    help = "Run the web server or the workers alone, as in a container. Logs go to standard error."
    requires_system_checks: list[str] = []
    suppressed_base_arguments = DatabaseCommand.suppressed_base_arguments

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("part", choices=["web", "workers"])
        parser.add_argument("--host", default=supervisor.LOOPBACK, help="the address to listen on")
        parser.add_argument(
            "--port", type=int, default=os.environ.get("PORT") or "8000", help="PORT, or 8000"
        )

    def handle(self, *args: Any, part: str, host: str, port: int, **options: Any) -> None:
        if missing := [name for name in _NEEDED if not os.environ.get(name)]:
            raise PortalError(
                f"`serve` needs {', '.join(missing)}.", remedy="`portal up` needs none of them."
            )
        make_home(home := settings.PORTAL_HOME)
        with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
            run_apart(using_database()(lambda: migrate(shared_too=True)))
            if part == "web":
                listener = stack.enter_context(supervisor.listen(port, host))
                program = supervisor.web_program(listener, settings.PORTAL_WEB_WORKERS)
                children = [supervisor.Child(home, "web", program, (listener.fileno(),), keeps_log=False)]
            else:
                programs = supervisor.worker_programs(
                    settings.PORTAL_SYNC_WORKERS, settings.PORTAL_SCAN_WORKERS
                )
                children = [supervisor.Child(home, *each, keeps_log=False) for each in programs.items()]
            stack.enter_context(supervisor.running(children))
            while True:
                time.sleep(1)
                for child in children:
                    child.revive()
