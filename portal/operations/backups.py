"""A backup is PostgreSQL's own archive of the whole database. A restore is one transaction."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path
from typing import IO, Any

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from psycopg import pq, sql

from portal.db.rows import rows_of
from portal.errors import PortalError
from portal.runtime import programs

_NEWER = "The backup is from a newer release."
_OWN_PREFIXES = ("portal_", "catalog_app_", "lineage_app_", "quality_app_")


def _program(name: str) -> str:
    """Finds the program of the server's own version, so that the server can read its archive."""
    major = connection.pg_version // 10_000  # type: ignore[attr-defined]
    client = Path(f"/usr/lib/postgresql/{major}/bin", name)
    return str(client if client.exists() else programs.postgres_folder(major) / name)


def _environment() -> dict[str, str]:
    """Unlike an argument, it keeps the password out of the process list."""
    connection.ensure_connection()
    given = connection.connection.info.get_parameters() | {"password": connection.connection.info.password}
    names = {
        each.keyword.decode(): each.envvar.decode() for each in pq.Conninfo.get_defaults() if each.envvar
    }
    return os.environ | {names[key]: each for key, each in given.items() if each and key in names}


def back_up(path: Path) -> None:
    """A file that is there already stays until the new one is whole."""
    try:
        if path.exists() and not path.is_file():
            raise PortalError(f"{path} is not a file.")
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backup-") as folder:
            (draft := Path(folder, "draft")).touch(mode=0o600)
            with draft.open("wb") as file:
                command = [_program("pg_dump"), "--format=custom", "--compress=1", "--no-password"]
                ended = subprocess.run(
                    command, stdout=file, stderr=subprocess.PIPE, text=True, env=_environment()
                )
                if ended.returncode:
                    raise PortalError(f"The backup failed: {ended.stderr.strip()}")
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise PortalError(f"{path} cannot be written: {error.strerror}.") from error


def _check_is_ours(path: Path) -> None:
    if not path.is_file():
        raise PortalError(f"{path} is not a file.")
    listed = subprocess.run([_program("pg_restore"), "--list", path.resolve()], capture_output=True)
    if b" portal_source " not in listed.stdout:
        cause = listed.stderr.decode(errors="replace").strip()
        raise PortalError(f"{path} is not a backup of a portal that this PostgreSQL can read.", detail=cause)


def _clearing() -> bytes:
    tables = [
        name for (name,) in rows_of("SELECT tablename FROM pg_tables WHERE schemaname = current_schema", [])
    ]
    # Another release may have more of our own. A library's prefix, such as account_, could be anybody's.
    known = {"django_migrations", *connection.introspection.django_table_names()}
    if foreign := [each for each in tables if each not in known and not each.startswith(_OWN_PREFIXES)]:
        raise PortalError(f"The database also has tables that are not the portal's, such as {foreign[0]}.")
    # The functions of triggers outlive their tables.
    functions = rows_of("SELECT proname FROM pg_proc WHERE pronamespace = current_schema::regnamespace", [])
    dropped = [("TABLE", each) for each in tables]
    dropped += [("FUNCTION", name) for (name,) in functions if name.startswith(_OWN_PREFIXES)]
    return b"".join(
        sql.SQL("DROP {} {} CASCADE;\n").format(sql.SQL(kind), sql.Identifier(name)).as_bytes()
        for kind, name in dropped
    )


def _release_check() -> bytes:
    known = [f"{app}.{name}" for app, name in MigrationLoader(None).disk_migrations]
    check = """DO $$ BEGIN
        IF EXISTS (SELECT FROM public.django_migrations WHERE app || '.' || name <> ALL({})) THEN
            RAISE EXCEPTION {};
        END IF;
    END $$;"""
    return sql.SQL(check).format(known, _NEWER).as_bytes()


def restore(path: Path) -> None:
    """COMMIT is sent only once the whole archive has been read, so a damaged one changes nothing."""
    _check_is_ours(path)
    start, end = b"BEGIN;\n" + _clearing(), _release_check() + b"\nCOMMIT;\n"
    read = [_program("pg_restore"), "--no-owner", "--no-privileges", "--no-comments", "--file=-"]
    write = [
        _program("psql"),
        "--no-psqlrc",
        "--no-password",
        "--set=ON_ERROR_STOP=1",
        "--set=VERBOSITY=terse",
    ]
    with tempfile.TemporaryFile() as errors:
        piped: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": errors}
        writer = subprocess.Popen(write, env=_environment(), **piped)
        with subprocess.Popen([*read, path.resolve()], stdout=subprocess.PIPE, stderr=errors) as reader:
            is_whole = _pour(start, reader, end, writer.stdin)  # type: ignore[arg-type]
        if writer.wait() or not is_whole:
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip()
            raise PortalError("Nothing was restored.", detail=_NEWER if _NEWER in said else said[:1000])


def _pour(start: bytes, reader: "subprocess.Popen[bytes]", end: bytes, into: IO[bytes]) -> bool:
    with contextlib.suppress(BrokenPipeError), into:
        into.write(start)
        into.writelines(reader.stdout or ())
        if reader.wait() == 0:
            into.write(end)
            return True
    return False
