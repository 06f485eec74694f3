"""Shares a home's private servers between commands: the first in starts them, the last out stops them."""

import fcntl
import os
import shutil
import stat
from pathlib import Path
from typing import Self

from portal.errors import PortalError
from portal.home import is_root, make_home, socket_folder
from portal.runtime.broker import PrivateRedis
from portal.runtime.postgres import PrivatePostgres
from portal.runtime.processes import exclusively


class PrivateServices:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._all: list[PrivatePostgres | PrivateRedis] = [PrivatePostgres(home), PrivateRedis(home)]
        self._needed = [
            server
            for server, variable in zip(self._all, ("DATABASE_URL", "REDIS_URL"), strict=True)
            if not os.environ.get(variable)
        ]

    def __enter__(self) -> Self:
        if not self._needed:
            return self
        make_home(self.home)
        # The kernel drops this claim when its holder dies, however it dies.
        self._claim = (self.home / "users.lock").open("a")
        try:
            with exclusively(self.home / "control.lock"):
                fcntl.flock(self._claim, fcntl.LOCK_SH)
                self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._needed:
            return
        with exclusively(self.home / "control.lock"), self._claim:
            try:
                fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            for server in self._all:
                server.stop()
            if _is_ours(socket_folder(self.home)):
                shutil.rmtree(socket_folder(self.home), ignore_errors=True)

    def revive(self) -> None:
        if not all(server.record.living() for server in self._needed):
            with exclusively(self.home / "control.lock"):
                self._start()

    def _start(self) -> None:
        folder = socket_folder(self.home)
        folder.mkdir(mode=0o700, exist_ok=True)
        if not _is_ours(folder):
            raise PortalError(
                f"The socket folder {folder} belongs to another user.",
                remedy="Remove it, or set PORTAL_HOME to another folder.",
            )
        # As root, PostgreSQL's user passes through to a closed folder of its own.
        folder.chmod(0o711 if is_root() else 0o700)
        for server in self._needed:
            server.start()


def _is_ours(folder: Path) -> bool:
    try:
        status = folder.lstat()
    except FileNotFoundError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
