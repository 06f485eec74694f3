import contextlib
import hashlib
import io
import runpy
import shlex
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from portal.errors import PortalError
from portal.home import ASSETS
from portal.management.commands import up
from portal.sources.models import Source
from portal.work.models import Turn

EXAMPLE = ASSETS / "examples" / "retail"


def _digest(line: str, words: list[str]) -> str:
    """Hashes a command and the files that it reads, so that a newer example is loaded again."""
    paths = [Path(word) for word in words if word.startswith(str(EXAMPLE))]
    files = sorted(each for path in paths for each in (path, *path.rglob("*")) if each.is_file())
    return hashlib.sha256(b"".join([line.encode(), *(each.read_bytes() for each in files)])).hexdigest()[:32]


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

    def prepare(self) -> None:
        has_news = False
        for line in (EXAMPLE / "commands.txt").read_text().splitlines():
            words = [
                word.replace("$EXAMPLE", str(EXAMPLE)).replace("$HOME", str(settings.PORTAL_HOME))
                for word in shlex.split(line, comments=True)
            ]
            # Once only, or a restart would undo what people have changed in the demo.
            step = f"demo.{_digest(line, words)}"
            if words and not Turn.objects.filter(kind=step).exists():
                _run(words)
                Turn.objects.create(kind=step, at=timezone.now())
                has_news = True
            elif has_news and words[:1] == ["sync"]:
                # A newer example has added files to an older demo's lake.
                _run(words)
        home = shlex.quote(str(settings.PORTAL_HOME))
        self.stdout.write(f"Other commands reach this demo with PORTAL_HOME={home}")
