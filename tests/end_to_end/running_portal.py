"""The portal as users start it: a process of its own, with its own servers."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import requests

from portal.runtime.processes import is_alive

ROOT = Path(__file__).resolve().parents[2]


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.1)
    return result


class Portal:
    def __init__(self, home, *, program=(sys.executable, ROOT / "manage.py"), popen=None, **variables):
        self.home, self.program, self.popen = home, program, popen or {}
        inherited = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
        self.environment = inherited | {"PORTAL_HOME": str(home), "PORTAL_TICK_SECONDS": "1", **variables}
        self.process = None
        self._seen = set()

    def command(self, *arguments, status=0, timeout=240):
        result = subprocess.run(
            [*self.program, *arguments],
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=timeout,
            cwd="/",
            **self.popen,
        )
        assert (result.returncode, "Traceback" in result.stderr) == (status, False), result.stderr
        return result

    def start(self, command="up", *more, port=0):
        self.log = self.home.parent / f"{uuid.uuid4()}.log"
        with self.log.open("w") as log:
            arguments = [*self.program, command, *more, "--no-browser", "--port", str(port)]
            self.process = subprocess.Popen(
                arguments, env=self.environment, stdout=log, stderr=log, cwd="/", **self.popen
            )
        eventually(lambda: "Ready: " in self.log.read_text() or self.process.poll() is not None, 240)
        output = self.log.read_text()
        assert self.process.poll() is None, output
        self.url = re.search(r"^Ready: (http://127\.0\.0\.1:\d+)/$", output, re.M)[1]
        self._seen.add(psutil.Process(self.process.pid))
        self.link = re.search(r"http\S+/sign-in/link\S+", output)[0]
        self.processes()
        return self

    def pid_of(self, name):
        return int((self.home / f"{name}.pid").read_text().split()[0])

    def processes(self):
        """Every living process that this portal has been seen to have."""
        for record in self.home.glob("*.pid"):
            with contextlib.suppress(psutil.Error, OSError, IndexError):
                process = psutil.Process(self.pid_of(record.stem))
                self._seen |= {process, *process.children(recursive=True)}
        return [process for process in self._seen if is_alive(process)]

    def kill(self, name):
        process = psutil.Process(self.pid_of(name))
        for each in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()

    def stop(self, number=signal.SIGTERM):
        self.processes()
        self.process.send_signal(number)
        return self.process.wait(90)

    def api(self, role="admin"):
        session = requests.Session()
        session.headers["Authorization"] = f"Bearer {self.command('token', '--role', role).stdout.strip()}"
        return lambda method, path, **body: session.request(
            method, f"{self.url}/api/v1/{path}", json=body or None, timeout=60
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.process and self.process.poll() is None:
            self.stop()
        for process in self.processes():
            process.kill()
