"""Backups, and the parts as containers run them."""

import json
import socket
import subprocess

import psycopg
import requests
import yaml

from portal.home import socket_folder
from portal.runtime.private import PrivateServices
from tests.end_to_end.running_portal import Portal, eventually
from tests.helpers import ROOT


def connected(home, database="portal"):
    return psycopg.connect(
        host=str(socket_folder(home) / "postgres"), user="portal", dbname=database, autocommit=True
    )


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_backup_of_a_running_portal_is_restored_whole_or_not_at_all(demo, tmp_path):
    def contents(home):
        names = "catalog_app_term catalog_app_aspectedit lineage_app_edge quality_app_specversion"
        with connected(home) as database:
            return [
                database.execute(f"SELECT t::text FROM {each} t ORDER BY 1").fetchall()
                for each in names.split()
            ]

    backup, bad, copy = tmp_path / "a backup", tmp_path / "bad", Portal(tmp_path / "copy")
    demo.command("backup", backup)
    assert backup.stat().st_mode & 0o077 == 0
    assert "Stop it before a restore" in demo.command("restore", backup, "--yes", status=2).stderr
    with PrivateServices(copy.home):
        copy.command("restore", backup)
        assert all(contents(copy.home))
        assert contents(copy.home) == contents(demo.home)
        assert "Add --yes" in copy.command("restore", backup, status=2).stderr

        with connected(copy.home) as database:
            database.execute(
                "INSERT INTO django_migrations (app, name, applied) VALUES ('portal', '9999', now())"
            )
        copy.command("backup", newer := tmp_path / "newer")
        for content, said in (
            (b"not a backup", "is not a backup"),
            (backup.read_bytes()[:-5000], "Nothing was restored"),
            (newer.read_bytes(), "from a newer release"),
        ):
            bad.write_bytes(content)
            assert said in copy.command("restore", bad, "--yes", status=2).stderr
            assert contents(copy.home) == contents(demo.home)
        copy.command("restore", backup, "--yes")
        assert "312 of 2,400,000" in copy.command("gate", "orders-dq", status=1).stdout


def test_the_compose_files_commands_serve_behind_a_proxy(demo, tmp_path):
    with connected(demo.home) as database:
        database.execute("CREATE DATABASE deployed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    sockets, url, log = socket_folder(demo.home), f"http://127.0.0.1:{port}", tmp_path / "log"
    portal = Portal(
        tmp_path / "home",
        DATABASE_URL=f"postgresql://portal@/deployed?host={sockets}/postgres",
        REDIS_URL=f"unix://{sockets}/redis/socket?db=2",
        PORTAL_BASE_URL="https://portal.example.com",
        PORTAL_SECRET_KEY="0123456789" * 5,
        PORTAL_LOG_FORMAT="json",
        PORT=str(port),
    )
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    commands = [
        [each.replace("0.0.0.0", "127.0.0.1") for each in services[name]["command"]]
        for name in ("web", "workers")
    ]
    with log.open("w") as errors:
        parts = [
            subprocess.Popen([*portal.program, *each], env=portal.environment, stderr=errors)
            for each in commands
        ]
    try:
        assert "no issues (0 silenced)" in portal.command("check", "--deploy").stdout
        # It listens once it has made the tables.
        eventually(lambda: is_open(port))
        eventually(lambda: "None has taken" not in portal.command("doctor").stdout)
        token = {"Authorization": f"Bearer {portal.command('token', '--role', 'viewer').stdout.strip()}"}

        def get(path, **headers):
            return requests.get(url + path, headers=token | headers, allow_redirects=False, timeout=60)

        assert [get(each).status_code for each in ("/ready", "/api/v1/me", "/sign-in/link?key=hush")] == [
            200,
            200,
            302,
        ]
        assert get("/sign-in", **{"X-Forwarded-Proto": "http"}).headers["Location"].startswith("https://")
        assert "Strict-Transport-Security" in get("/sign-in", **{"X-Forwarded-Proto": "https"}).headers
        assert 'portal_request_seconds_count{route="api-me",status="2xx"} 1.0' in get("/metrics").text
    finally:
        for each in parts:
            each.terminate()
        assert [each.wait(60) for each in parts] == [0, 0]
    lines = [json.loads(each) for each in log.read_text().splitlines() if each.startswith("{")]
    assert ("api-me" in [each.get("route") for each in lines], "hush" in log.read_text()) == (True, False)
