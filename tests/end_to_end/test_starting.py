import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import psutil
import pytest
import requests

from portal.home import socket_folder
from portal.runtime.postgres import PrivatePostgres
from tests.end_to_end.running_portal import Portal, eventually
from tests.helpers import ROOT


@pytest.fixture
def new_portal(tmp_path):
    # Too long for a socket's path, with a space, and under a folder that only this user can enter.
    with Portal(tmp_path / ("a long name " * 9).strip()) as portal:
        yield portal


@pytest.fixture
def portal(new_portal, migrated):
    migrated(new_portal.home)
    return new_portal


def test_up_serves_refuses_a_second_up_and_leaves_nothing_behind(new_portal):
    portal = new_portal.start()
    assert "The catalog is empty" in requests.Session().get(portal.link).text
    started = " ".join(" ".join(process.cmdline()) for process in portal.processes())
    assert all(word in started for word in ("postgres", "gunicorn", "celeryd: sync", "celeryd: quick"))
    ours = {process.pid for process in portal.processes()}
    listening = {
        each.laddr.ip for each in psutil.net_connections() if each.status == "LISTEN" and each.pid in ours
    }
    assert listening == {"127.0.0.1"}
    assert psutil.Process(portal.pid_of("postgres")).uids().effective != 0
    assert not any(
        path.stat().st_mode & 0o077 for path in [portal.home, *socket_folder(portal.home).iterdir()]
    )

    assert f"already running at {portal.url}/" in portal.command("up", "--port", "0", status=2).stderr
    assert portal.api()("GET", "me").status_code == 200

    assert portal.stop(signal.SIGINT) == 0
    assert portal.processes() == []
    assert not socket_folder(portal.home).exists()


def test_every_worker_has_answered_once_up_is_ready(portal):
    portal.environment["PORTAL_TICK_SECONDS"] = "600"
    browser = requests.Session()
    browser.get(portal.start().link)
    page = browser.get(f"{portal.url}/quality").text
    assert "No table has rules yet" in page
    assert "No worker has answered" not in page


def test_a_busy_port_is_a_clear_error_before_anything_starts(new_portal):
    portal = new_portal
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert f"Port {port} is in use" in portal.command("up", "--port", str(port), status=2).stderr
    assert not (portal.home / "postgres").exists()


@pytest.mark.parametrize("victims", ["the supervisor", "everything"])
def test_a_start_after_kill_9_has_the_data_and_cleans_up(portal, victims):
    portal.start()
    portal.command("import_entries", str(ROOT / "examples/retail/export"))
    api, port = portal.api(), portal.url.rpartition(":")[2]
    table = api("GET", "search?q=churn_scores_v2").json()["results"][0]["id"]
    api("PATCH", f"entries/{table}/owner", team="Growth")
    portal.stop(signal.SIGKILL)
    for process in portal.processes() if victims == "everything" else []:
        subprocess.run(["kill", "-9", str(process.pid)], capture_output=True)

    portal.start(port=port)

    assert api("GET", "owner?table=churn_scores_v2").json()["team"] == "Growth"
    assert (portal.stop(), portal.processes()) == (0, [])


def test_a_start_waits_for_the_last_child_of_a_killed_database(tmp_path):
    (tmp_path / "logs").mkdir()
    socket_folder(tmp_path).mkdir(exist_ok=True)
    database = PrivatePostgres(tmp_path)
    database.start()
    server = database.record.living()
    # The first is the checkpointer, which lives as long as the server.
    child = min(server.children(), key=lambda each: each.pid)
    child.suspend()
    server.kill()
    server.wait(30)
    threading.Timer(2, child.resume).start()
    try:
        database.start()
        assert database.record.living().pid != server.pid
    finally:
        database.stop()


def test_a_command_starts_and_stops_the_servers_and_never_touches_another_versions_data(portal):
    assert portal.command("source", "list").stdout.startswith("No sources yet")
    assert not list(portal.home.glob("*.pid"))
    version = portal.home / "postgres/PG_VERSION"
    version.write_text("99\n")
    # With nowhere to install to, the search for that version ends on this machine.
    portal.environment["PORTAL_CACHE"] = str(version / "cache")

    assert "postgresql-99" in portal.command("source", "list", status=2).stderr
    assert version.read_text() == "99\n"


def test_bad_input_to_a_command_is_exit_2_with_the_cause(portal):
    for arguments, cause in [
        (["nonsense"], "There is no command 'nonsense'"),
        (["token", "--role", "king"], "invalid choice"),
        (["sync", "nothing"], "There is no source 'nothing'"),
        (["import_entries", "/no/such/file"], "does not exist"),
    ]:
        result = portal.command(*arguments, status=2)
        assert (cause in result.stderr, result.stdout) == (True, "")
    portal.environment["PORTAL_LEASE_SECONDS"] = "soon"
    assert "PORTAL_LEASE_SECONDS is 'soon'" in portal.command("sync", status=2).stderr


def test_named_servers_are_used_and_no_private_ones_start(tmp_path, migrated):
    with Portal(migrated(tmp_path / "servers")).start() as servers:
        sockets = socket_folder(servers.home)
        urls = {"DATABASE_URL": f"postgresql://portal@/postgres?host={sockets}/postgres"}
        with Portal(
            tmp_path / "client", REDIS_URL=f"unix://{sockets}/redis/socket?db=1", **urls
        ).start() as portal:
            assert portal.api()("GET", "sources").json()["count"] == 0
            assert not {"postgres", "redis.pid"} & {path.name for path in portal.home.iterdir()}
            portal.command("source", "add-google", "acme")
            portal.stop()
            assert "would mix" in portal.command("demo", "--port", "0", status=2).stderr
    assert "Check DATABASE_URL" in portal.command("source", "list", status=2).stderr


def test_run_sets_everything_up_for_a_user_who_is_not_root():
    """From a bare checkout, with no PORTAL_HOME, and as if PostgreSQL and Redis were not installed."""
    popen, python = {}, sys.executable
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        scratch = Path(folder).resolve()
        shutil.copytree(ROOT, scratch / "checkout", ignore=shutil.ignore_patterns(".*", "__pycache__"))
        if os.geteuid() == 0:
            # Root's own Python may be closed to other users.
            nobody, python = pwd.getpwnam("nobody"), "/usr/bin/python3"
            check = [python, "-c", "import ensurepip, tomllib"]
            if not Path(python).exists() or subprocess.run(check, capture_output=True).returncode:
                (pytest.fail if os.environ.get("CI") else pytest.skip)(
                    f"{python} is not a Python 3.11 with venv"
                )
            popen = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in [scratch, *scratch.rglob("*")]:
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        unset = dict.fromkeys(["PORTAL_HOME", "PORTAL_CACHE", "XDG_DATA_HOME", "XDG_CACHE_HOME"], "")
        variables = unset | {"HOME": folder, "PORTAL_PROGRAMS": "conda-forge"}
        home = scratch / ".local/share/governance-portal/demo"
        home.parent.mkdir(parents=True)
        for path in home.parents[:3] if popen else ():
            os.chown(path, popen["user"], popen["group"])
        with Portal(home, program=[python, scratch / "checkout/run"], popen=popen, **variables) as portal:
            portal.start("demo")
            assert "Trading" in requests.Session().get(portal.link).text
            assert psutil.Process(portal.pid_of("postgres")).exe().startswith(f"{scratch}/.cache/")
            assert portal.command("source", "list").stdout.startswith("No sources yet")
            assert (portal.stop(), portal.processes()) == (0, [])


def test_crashed_servers_are_started_again(portal):
    api = portal.start().api()
    for name in ("postgres", "redis", "web.child"):
        portal.kill(name)
    eventually(lambda: api("GET", "me").status_code == 200)
    assert (portal.stop(), portal.processes()) == (0, [])


def test_up_with_a_folder_catalogues_it_and_workers_follow_its_settings(portal, tmp_path):
    (folder := tmp_path / "My Data").mkdir()
    (folder / "people.csv").write_text("id;name\n1;a\n")
    assert "cannot be read as a folder" in portal.command("up", folder / "gone", status=2).stderr
    api = portal.start("up", folder).api()
    assert api("GET", "owner?table=my-data.main.people").status_code == 200
    [zone] = api("GET", "zones").json()["results"]
    assert api("PATCH", f"zones/{zone['id']}", infer_types=False).status_code == 200
    eventually(lambda: api("GET", "lake-entities").json()["results"][0]["columns"][0]["type"] == "STRING")
