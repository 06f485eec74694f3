"""The private Redis server of one home. It saves nothing, because PostgreSQL holds all state."""

import socket
import subprocess
from pathlib import Path

from portal.errors import PortalError
from portal.home import socket_folder
from portal.runtime import programs
from portal.runtime.processes import ProcessRecord, last_lines, wait_until


class PrivateRedis:
    def __init__(self, home: Path) -> None:
        self.socket = socket_folder(home) / "redis" / "socket"
        self.log = home / "logs" / "redis.log"
        self.record = ProcessRecord(home / "redis.pid")

    def start(self) -> None:
        if self.record.living() and self._answers():
            return
        self.stop()
        self.socket.parent.mkdir(mode=0o700, exist_ok=True)
        options = ["--port", "0", "--unixsocket", str(self.socket), "--unixsocketperm", "700"]
        options += ["--save", "", "--appendonly", "no", "--loglevel", "warning"]
        program = programs.redis_program()
        with self.log.open("a") as log:
            server = subprocess.Popen(
                [program, *options],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.socket.parent,
                env={"LC_ALL": "C"},
                start_new_session=True,
            )
        self.record.write(server.pid)
        wait_until(lambda: server.poll() is not None or self._answers(), 30)
        if not self._answers():
            raise PortalError(f"Redis did not start. {self.log} ends:\n{last_lines(self.log)}")

    def stop(self) -> None:
        self.record.stop()

    def _answers(self) -> bool:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(5)
                connection.connect(str(self.socket))
                connection.sendall(b"PING\r\n")
                return connection.recv(16).startswith(b"+PONG")
        except OSError:
            return False


def check_answers(url: str) -> None:
    import redis

    try:
        with redis.Redis.from_url(url, socket_connect_timeout=5, socket_timeout=5, retry=None) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        raise PortalError(f"Redis is unavailable: {error}", remedy="Check REDIS_URL.") from error
