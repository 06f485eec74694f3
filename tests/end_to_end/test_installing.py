import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import requests

from tests.end_to_end.running_portal import Portal
from tests.helpers import ROOT


def run(*command, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_portal_runs_the_demo_outside_the_checkout(tmp_path, way, migrated):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist", "node_modules"))
    if way == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source)
        [package] = tmp_path.glob("*.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        for step in (["init"], ["add", "."], [*author, "commit", "-m", "Snapshot"]):
            run("git", *step, cwd=source)
        package = f"git+file://{source}"
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    # Borrowing the libraries saves a minute. pip still checks them against the package's requirements.
    [libraries] = environment.glob("lib/*/site-packages")
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(environment / "bin/python", "-m", "pip", "install", package)
    shutil.rmtree(source)

    # Both ways build the same wheel, so loading the demo once shows that its files are in it.
    command = "demo" if way == "wheel" else "up"
    home = tmp_path / "home" if way == "wheel" else migrated(tmp_path / "home")
    with Portal(home, program=[environment / "bin/portal"]).start(command) as portal:
        browser = requests.Session()
        page = browser.get(portal.link).text
        assert "Find a table" in page
        assert ("Data Platform" if command == "demo" else "The catalog is empty") in page
        assets = set(re.findall(r'"(/static/[^"#]+)', page + browser.get(f"{portal.url}/api/v1/docs").text))
        assert {Path(asset.partition("?")[0]).suffix for asset in assets} == {".css", ".js", ".svg"}
        assert {browser.get(portal.url + asset).status_code for asset in assets} == {200}
