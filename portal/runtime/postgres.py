"""The private PostgreSQL server of one home."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import psutil
import psycopg

from portal.errors import PortalError
from portal.home import is_root, socket_folder
from portal.runtime import programs
from portal.runtime.processes import ProcessRecord, last_lines, wait_until

USER = DATABASE = "portal"
_SETTINGS = {
    "listen_addresses": "",
    "port": "5432",
    "unix_socket_permissions": "0700",
    "shared_buffers": "256MB",
    "work_mem": "16MB",
    "max_wal_size": "2GB",
    "random_page_cost": "1.1",
    # Compiling a plan takes longer than any query of a page.
    "jit": "off",
    # A container's /dev/shm is often too small for parallel queries.
    "max_parallel_workers_per_gather": "0",
    # Statements hold people's text.
    "log_min_error_statement": "panic",
    "log_checkpoints": "off",
}


class PrivatePostgres:
    def __init__(self, home: Path) -> None:
        self.data = home / "postgres"
        self.sockets = socket_folder(home) / "postgres"
        self.log = home / "logs" / "postgres.log"
        self.record = ProcessRecord(home / "postgres.pid")

    def start(self) -> None:
        if not (self.record.living() and wait_until(self._answers, 10)):
            self.stop()
            folder = programs.postgres_folder(self._remembered_major())
            if not self.data.exists():
                self._initialise(folder)
            self._launch(folder)
        with self._connect() as connection:
            if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [DATABASE]).fetchone():
                connection.execute(f"CREATE DATABASE {DATABASE}")

    def stop(self) -> None:
        self.record.stop(signal.SIGINT, patience=60)

    def _remembered_major(self) -> int | None:
        if not self.data.exists():
            return None
        try:
            return int((self.data / "PG_VERSION").read_text())
        except (OSError, ValueError) as error:
            raise PortalError(
                f"{self.data} is not a PostgreSQL data folder that you can read, and is left as it is.",
                remedy="Run as the user who made it, or set PORTAL_HOME to another folder.",
            ) from error

    def _account(self) -> dict[str, Any]:
        """Returns the arguments that make a process drop root, which PostgreSQL refuses to run as."""
        if not is_root():
            return {}
        if self.data.exists() and (owner := self.data.stat()).st_uid != 0:
            return {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}
        accounts = {account.pw_name: account for account in pwd.getpwall()}
        account = accounts.get("postgres") or accounts.get("nobody")
        if account is None:
            raise PortalError(
                "PostgreSQL refuses to run as root, and this machine has no user postgres or nobody.",
                remedy="Run the portal as another user, or set DATABASE_URL.",
            )
        return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}

    def _hand_over(self, folder: Path) -> None:
        account = self._account()
        if account and folder.stat().st_uid != account["user"]:
            for path in [*folder.rglob("*"), folder]:
                os.lchown(path, account["user"], account["group"])

    def _initialise(self, folder: Path) -> None:
        # Made aside and renamed, so an interrupted start leaves no half-made data folder.
        draft = self.data.with_name("postgres.new")
        shutil.rmtree(draft, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir="/tmp" if is_root() else self.data.parent) as scratch:
            self._hand_over(Path(scratch))
            options = ["--auth=trust", "--encoding=UTF8", "--locale=C", f"--username={USER}"]
            result = subprocess.run(
                [folder / "initdb", *options, f"{scratch}/data"],
                capture_output=True,
                text=True,
                cwd="/",
                env=_environment(),
                **self._account(),
            )
            if result.returncode:
                raise PortalError(f"PostgreSQL could not make its data folder: {result.stderr.strip()}")
            shutil.move(f"{scratch}/data", draft)
        draft.rename(self.data)

    def _launch(self, folder: Path) -> None:
        self.sockets.mkdir(mode=0o700, exist_ok=True)
        self._hand_over(self.sockets)
        self._hand_over(self.data)
        self._wait_for_orphans()
        self._forget_dead_server()
        settings = {**_SETTINGS, "unix_socket_directories": str(self.sockets)}
        options = [f"--{name}={value}" for name, value in settings.items()]
        descriptor = os.open(self.data, os.O_RDONLY)
        # An open descriptor lets the unprivileged user in, while the folders above stay closed to it.
        closed = is_root() and not programs.is_open_to_all(self.data.parent)
        data = f"/proc/self/fd/{descriptor}" if closed else str(self.data)
        try:
            with self.log.open("a") as log:
                server = subprocess.Popen(
                    [folder / "postgres", "-D", data, *options],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    env=_environment(),
                    pass_fds=[descriptor],
                    start_new_session=True,
                    **self._account(),
                )
        finally:
            os.close(descriptor)
        self.record.write(server.pid)
        wait_until(lambda: server.poll() is not None or self._answers(), 300)
        if not self._answers():
            raise PortalError(f"PostgreSQL did not start. {self.log} ends:\n{last_lines(self.log)}")

    def _wait_for_orphans(self) -> None:
        """A killed server's children end by themselves, and PostgreSQL refuses to start until they have."""
        folder = str(self.data.resolve())

        def are_gone() -> bool:
            running = (each.info for each in psutil.process_iter(["name", "cwd"]))
            return not any(each["name"] == "postgres" and each["cwd"] == folder for each in running)

        if (self.data / "postmaster.pid").exists():
            wait_until(are_gone, 60)

    def _forget_dead_server(self) -> None:
        """PostgreSQL takes a killed server that nobody has reaped for a living one."""
        lock = self.data / "postmaster.pid"
        try:
            unreaped = psutil.Process(int(lock.read_text().split()[0])).status() == psutil.STATUS_ZOMBIE
        except (OSError, ValueError, IndexError, psutil.Error):
            return
        if unreaped:
            lock.unlink()
            (self.sockets / ".s.PGSQL.5432.lock").unlink(missing_ok=True)

    def _connect(self) -> psycopg.Connection:
        return psycopg.connect(
            host=str(self.sockets),
            port=5432,
            user=USER,
            dbname="postgres",
            autocommit=True,
            connect_timeout=5,
        )

    def _answers(self) -> bool:
        try:
            self._connect().close()
        except psycopg.OperationalError:
            return False
        return True


def _environment() -> dict[str, str]:
    # The server needs none of the portal's secrets, and none of the PG variables meant for another server.
    return {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", "TZ": "UTC"}
