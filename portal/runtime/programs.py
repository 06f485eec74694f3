"""Finds PostgreSQL and Redis on this machine, and installs what is missing from conda-forge."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from portal.errors import PortalError
from portal.home import is_root, program_cache
from portal.runtime.processes import exclusively

OLDEST_POSTGRES = 15
INSTALLED_POSTGRES = 17
_USUAL_POSTGRES_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "usr/local/pgsql/bin",
)


def postgres_folder(major: int | None) -> Path:
    """The folder of PostgreSQL's programs: of exactly that major version, if one is given."""
    for folder in _installed_postgres_folders():
        found = _usable_major(folder)
        if found and (found == major if major else found >= OLDEST_POSTGRES):
            return folder
    wanted = major or INSTALLED_POSTGRES
    remedy = f"Install PostgreSQL {wanted} with pg_trgm, or set DATABASE_URL."
    if major:
        remedy = f"This home's data needs PostgreSQL {major}, and is left as it is. Install that version."
    return install(f"postgresql-{wanted}", f"postgresql {wanted}.*", remedy) / "bin"


def redis_program() -> Path:
    if _may_use_installed() and (found := shutil.which("redis-server") or shutil.which("valkey-server")):
        return Path(found)
    return install("redis", "redis-server", "Install Redis or Valkey, or set REDIS_URL.") / "bin/redis-server"


def is_open_to_all(folder: Path) -> bool:
    return all(step.stat().st_mode & 0o001 for step in (folder, *folder.parents))


def _may_use_installed() -> bool:
    return os.environ.get("PORTAL_PROGRAMS") != "conda-forge"


def _installed_postgres_folders() -> Iterator[Path]:
    if not _may_use_installed():
        return
    if on_path := shutil.which("postgres"):
        yield Path(on_path).resolve().parent
    for pattern in _USUAL_POSTGRES_FOLDERS:
        yield from sorted((folder.resolve() for folder in Path("/").glob(pattern)), reverse=True)


def _usable_major(folder: Path) -> int | None:
    if not (folder / "initdb").exists() or (is_root() and not is_open_to_all(folder)):
        return None
    try:
        version = subprocess.run([folder / "postgres", "-V"], capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None
    number = re.search(r"\) (\d+)", version.stdout)
    if not number:
        return None
    shares = [folder.parent / "share", *(folder.parent / "share").glob("p*sql*")]
    shares.append(Path("/usr/share/postgresql") / number[1])
    has_trigrams = any((share / "extension/pg_trgm.control").exists() for share in shares)
    return int(number[1]) if has_trigrams else None


def install(name: str, package: str, remedy: str) -> Path:
    cache = program_cache()
    prefix = cache / name
    finished = prefix / "installed"
    if finished.exists():
        return prefix
    # As root, another user runs these programs.
    usual_mask = os.umask(0o022)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with exclusively(cache / "install.lock"):
            if not finished.exists():
                print(f"Installing {name} from conda-forge into {cache}", file=sys.stderr)
                shutil.rmtree(prefix, ignore_errors=True)
                # Its own process: rattler's threads and memory should not outlive the install.
                command = [sys.executable, "-m", __name__, package, str(prefix), str(cache / "packages")]
                result = subprocess.run(command, capture_output=True, text=True, env=child_environment())
                if result.returncode:
                    reason = (result.stderr.strip().splitlines() or ["no reason given"])[-1]
                    raise PortalError(f"Could not install {name} from conda-forge: {reason}.", remedy=remedy)
                finished.touch()
    except OSError as error:
        raise PortalError(
            f"Cannot install {name} into {cache}: {error.strerror}.",
            remedy="Set PORTAL_CACHE to a folder that you can write to.",
        ) from error
    finally:
        os.umask(usual_mask)
    return prefix


def child_environment() -> dict[str, str]:
    """This process's environment, such that a child Python imports this copy of the portal."""
    here = Path(__file__).resolve().parents[2]
    if not (here / "manage.py").exists():
        return {**os.environ, "PYTHONSAFEPATH": "1"}
    paths = filter(None, [str(here), os.environ.get("PYTHONPATH")])
    return {**os.environ, "PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(paths)}


async def _solve_and_install(package: str, prefix: str, downloads: str) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [package],
        gateway=rattler.Gateway(cache_dir=Path(downloads) / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=Path(downloads), show_progress=False)


if __name__ == "__main__":
    asyncio.run(_solve_and_install(*sys.argv[1:]))
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
