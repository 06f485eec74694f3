"""Where the portal keeps its files."""

import hashlib
import os
import secrets
from pathlib import Path

from portal.errors import PortalError

PRODUCT = "governance-portal"
DEFAULT_SEARCH_MODEL = "Xenova/all-MiniLM-L6-v2"
_PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates, static files and examples inside the package; a checkout beside it.
ASSETS = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
# Socket paths stop at about 100 bytes, and the longest one adds 23 to the folder.
_LONGEST_SOCKET_FOLDER = 75


def is_root() -> bool:
    return os.geteuid() == 0


def default_home(name: str = "main") -> Path:
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data) / PRODUCT / name


def current_home() -> Path:
    return Path(os.environ.get("PORTAL_HOME") or default_home()).expanduser().resolve()


def program_cache() -> Path:
    if chosen := os.environ.get("PORTAL_CACHE"):
        return Path(chosen).expanduser().resolve()
    if is_root():
        # PostgreSQL runs as another user, who cannot enter root's home.
        return Path("/var/cache") / PRODUCT
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / PRODUCT


def socket_folder(home: Path) -> Path:
    inside = home / "sockets"
    plain = all(character.isalnum() or character in "/._-" for character in str(inside))
    if plain and len(os.fsencode(inside)) <= _LONGEST_SOCKET_FOLDER and not is_root():
        return inside
    digest = hashlib.sha256(os.fsencode(home)).hexdigest()[:16]
    # Not TMPDIR: every process must come to the same answer.
    return Path("/tmp") / f"{PRODUCT}-{os.geteuid()}-{digest}"


def make_home(home: Path) -> None:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "logs").mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise PortalError(
            f"Cannot use {home} as the portal's home: {error.strerror}.",
            remedy="Set PORTAL_HOME to a folder that you can write to.",
        ) from error


def secret_key(home: Path) -> str:
    """Returns the home's own key, made on first use."""
    path = home / "secret_key"
    if not path.exists():
        make_home(home)
        draft = home / f"secret_key.{os.getpid()}"
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_urlsafe(50))
        try:
            # Unlike a rename, a link fails if another process got there first.
            os.link(draft, path)
        except FileExistsError:
            pass
        finally:
            draft.unlink()
    return path.read_text().strip()
