"""The entry point behind `./run`, `manage.py` and `portal`."""

import contextlib
import functools
import gc
import importlib
import io
import os
import signal
import sys
import traceback
from argparse import ArgumentParser
from collections.abc import Iterator
from types import FrameType

from portal import progress
from portal.errors import PortalError
from portal.home import ASSETS, current_home, default_home
from portal.runtime.priority import LOWEST, give_way
from portal.terminal import printable
from portal.usage import usage

# Django's own commands that open the database. The portal's commands see to that themselves.
_DJANGO_DATABASE_COMMANDS = {
    "changepassword",
    "clearsessions",
    "dbshell",
    "dumpdata",
    "loaddata",
    "makemigrations",
    "migrate",
    "shell",
    "showmigrations",
    "sqlmigrate",
}
# They need no database, or not always, and start sooner without Django. See commands.EarlyCommand.
_COMMANDS_ON_FILES = {
    "discover": "catalog_app.discovery.command",
    "trace": "lineage_app.commands.trace",
    "impact": "lineage_app.commands.impact",
    "scan": "quality_app.commands.scan",
    "profile": "quality_app.commands.profile",
    "classify": "quality_app.commands.classify",
    "gate": "quality_app.commands.gate",
    "monitors": "quality_app.commands.monitors",
    "mcp": "portal.agents.command",
}
_COMMANDS_ON_ROWS = {"scan", "profile", "classify"}
# They run until they are stopped, or talk with a person.
_WITHOUT_PROGRESS = {"up", "demo", "serve", "mcp", "shell", "dbshell", "changepassword", "createsuperuser"}
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> None:
    arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments in ([], ["help"], ["--help"], ["-h"]):
        print(usage())
        return
    try:
        if arguments[:1] == ["test"]:
            become_pytest(arguments[1:])
        if arguments[0] in _COMMANDS_ON_FILES:
            _run_on_files(arguments)
        else:
            _run_django_command(arguments)
    except PortalError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def become_pytest(arguments: list[str]) -> None:
    if not (ASSETS / "tests").is_dir():
        raise PortalError("An installed portal has no tests.", remedy="Run `./run test` in a checkout.")
    os.chdir(ASSETS)
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *arguments])


@contextlib.contextmanager
def _for_good() -> Iterator[None]:
    """Modules live until the exit, so the collector is spared walking them, both now and then."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _progress_of(command: str) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if command in _WITHOUT_PROGRESS else progress.shown(f"portal {command}")


def _run_on_files(arguments: list[str]) -> None:
    if arguments[0] == "scan":
        # PyArrow works without NumPy, but imports it if it can, which takes a fifth of a small scan's time.
        sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
    try:
        with _for_good():
            if arguments[0] in _COMMANDS_ON_ROWS:
                importlib.import_module("catalog_app.discovery.connections").open_ahead()
            module = importlib.import_module(_COMMANDS_ON_FILES[arguments[0]])
        parser = ArgumentParser(f"portal {arguments[0]}", description=module.HELP)
        module.add_arguments(parser)
        _interrupt_on_signals()
        options = vars(parser.parse_args(arguments[1:]))
        with _progress_of(arguments[0]):
            sys.exit(module.run(options, functools.partial(print, flush=True)))
    except PortalError:
        raise
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)
    except Exception as error:
        # Python's own exit code for a crash is 1, which to a pipeline means bad data.
        traceback.print_exc()
        raise PortalError(f"The portal hit a fault of its own ({type(error).__name__}).") from error


def start_django() -> None:
    # Child processes start in another folder.
    os.environ["PORTAL_HOME"] = str(current_home())
    if key_file := os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
        os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = os.path.abspath(key_file)  # noqa: PTH100
    os.environ["DJANGO_SETTINGS_MODULE"] = "portal.settings"

    with _for_good():
        import django

        django.setup()


@contextlib.contextmanager
def database() -> Iterator[bool]:
    """Opens the database for a command on files. Gives True if this call opened it."""
    from django.apps import apps

    if apps.ready:
        yield False
        return
    start_django()
    from portal.commands import open_database

    with open_database():
        yield True


def _interrupt_on_signals() -> None:
    for number in _STOP_SIGNALS:
        # Under nohup a hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt_once)


def _run_django_command(arguments: list[str]) -> None:
    name = arguments[0]
    if name == "demo" and not os.environ.get("PORTAL_HOME"):
        os.environ["PORTAL_HOME"] = str(default_home("demo"))
    if "--dry-run" in arguments:
        # It holds no lock, so nothing waits for it.
        give_way(LOWEST)
    _interrupt_on_signals()
    start_django()

    from django.core.management import execute_from_command_line, get_commands

    from portal.runtime.private import PrivateServices

    if name not in get_commands() and name not in {"help", "version", "--help", "-h", "--version"}:
        raise PortalError(f"There is no command {name!r}.", remedy="`portal help` lists them.")
    needs_services = name in _DJANGO_DATABASE_COMMANDS
    with _progress_of(name), PrivateServices(current_home()) if needs_services else contextlib.nullcontext():
        execute_from_command_line(["portal", *arguments])


def _interrupt_once(number: int, frame: FrameType | None) -> None:
    # A second signal must not cut the clean-up short.
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt
