import contextlib
import io
import runpy
import shlex

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from portal import progress
from portal.errors import PortalError
from portal.home import ASSETS
from portal.management.commands import up
from portal.sources.models import Source
from portal.work.models import Turn

EXAMPLE = ASSETS / "examples" / "retail"


def _run(words: list[str]) -> None:
    if words[0].endswith(".py"):
        runpy.run_path(words[0])["main"](*words[1:])
    else:
        with contextlib.redirect_stderr(io.StringIO()) as unread:
            try:
                call_command(*words, stdout=unread, stderr=unread)
            except PortalError as error:
                said = f"{unread.getvalue()[-2000:]}{error}"
                raise PortalError(f"The example's step `{words[0]}` failed.", detail=said) from error


class Command(up.Command):
    help = "Start the portal with a generated retailer's catalog, in a home apart from real data."
    takes_folder = False

    def check_database(self) -> None:
        if (
            settings.PORTAL_PRIVATE_DATABASE
            or Source._meta.db_table not in connection.introspection.table_names()
        ):
            return
        names = set(Source.objects.values_list("name", flat=True))
        if names and "retail" not in names:
            raise PortalError(
                "DATABASE_URL names a database with sources of its own, and the example would mix with them.",
                remedy="Unset DATABASE_URL to run the demo.",
            )

    def prepare(self) -> list[str]:
        lines = (
            shlex.split(line, comments=True) for line in (EXAMPLE / "commands.txt").read_text().splitlines()
        )
        # Each step runs once, or a restart would undo what people have changed in the demo.
        done = Turn.objects.filter(kind__startswith="demo.").count()
        steps = list(filter(None, lines))
        for number, words in enumerate(steps[done:], done):
            progress.report("Loading the example", number, len(steps))
            _run(
                [
                    word.replace("$EXAMPLE", str(EXAMPLE)).replace("$HOME", str(settings.PORTAL_HOME))
                    for word in words
                ]
            )
            Turn.objects.create(kind=f"demo.{number}", at=timezone.now())
        home = shlex.quote(str(settings.PORTAL_HOME))
        return [f"Other commands reach this demo with PORTAL_HOME={home}"]
