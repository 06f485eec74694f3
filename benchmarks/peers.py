"""Other tools to measure against, each in a virtual environment of its own."""

import fcntl
import hashlib
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from portal.home import program_cache

_FILES = Path(__file__).with_name("peer_files")


@dataclass(frozen=True)
class Peer:
    """Its folder in peer_files has its scripts, and a requirements.txt that pins every package.

    `variables`, and `home_files` by their path in the home folder, are what turns its telemetry off.
    """

    folder: str
    title: str
    package: str
    variables: Mapping[str, str] = field(default_factory=dict)
    home_files: Mapping[str, str] = field(default_factory=dict)

    @property
    def requirements(self) -> Path:
        return _FILES / self.folder / "requirements.txt"

    @property
    def name(self) -> str:
        pins = dict(line.split("==") for line in self.requirements.read_text().splitlines() if "==" in line)
        return f"{self.title} {pins[self.package]}"

    def command(self, script: str) -> list[str]:
        """Installs the peer on first use."""
        return [str(self._installed() / "bin/python"), str(_FILES / self.folder / script)]

    def environment(self, scratch: Path) -> dict[str, str]:
        """With a home of its own, and without the user's settings and credentials."""
        home = scratch / f"{self.folder}-home"
        home.mkdir(exist_ok=True)
        for name, text in self.home_files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        kept = {name: os.environ[name] for name in ("PATH", "LANG", "TMPDIR") if name in os.environ}
        return kept | {"HOME": str(home), "NO_GCE_CHECK": "true", **self.variables}

    def _installed(self) -> Path:
        digest = hashlib.sha256(sys.version.encode() + self.requirements.read_bytes()).hexdigest()[:12]
        venv = program_cache() / "peers" / f"{self.folder}-{digest}"
        venv.parent.mkdir(parents=True, exist_ok=True)
        with venv.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (venv / "finished").exists():
                print(f"Installing {self.name} into {venv}", file=sys.stderr, flush=True)
                self._set_up(sys.executable, "-m", "venv", "--clear", "--without-pip", venv)
                pip = [sys.executable, "-m", "pip", "--python", str(venv / "bin/python")]
                options = ["--quiet", "--no-deps", "--compile", "--disable-pip-version-check"]
                self._set_up(*pip, "install", *options, "-r", self.requirements)
                (venv / "finished").touch()
        return venv

    def _set_up(self, *command: str | Path) -> None:
        # These would have pip count our packages as the peer's, and put the peer's bytecode elsewhere.
        ours = ("PYTHONPATH", "PYTHONPYCACHEPREFIX")
        environment = {name: value for name, value in os.environ.items() if name not in ours}
        if subprocess.call(command, env=environment, stdout=sys.stderr):
            raise SystemExit(f"{self.name} could not be installed. The reason is above.")
