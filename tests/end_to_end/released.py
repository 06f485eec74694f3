"""Runs the code of a released commit, to write data that today's code must open."""

import subprocess
import sys
import textwrap

import pytest

from tests.end_to_end.running_portal import ROOT, Portal

FORMAT_1 = "e49499d"


def released_portal(folder, home, commit=FORMAT_1, **variables):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"the commit {commit} is not in this checkout's history")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return Portal(home, program=(sys.executable, folder / "manage.py"), PYTHONPATH=str(folder), **variables)


def run_inside(portal, script):
    """Runs Python with the portal's services and its own test helpers, and returns what it printed."""
    start = """
        import django, os
        os.environ["DJANGO_SETTINGS_MODULE"] = "portal.settings"
        django.setup()
        from django.conf import settings
        from portal.services.database import migrate
        from portal.services.private import PrivateServices
        with PrivateServices(settings.PORTAL_HOME):
            migrate(shared_too=False)
    """
    code = textwrap.dedent(start) + textwrap.indent(textwrap.dedent(script), "    ")
    folder = portal.program[-1].parent
    ran = subprocess.run(
        [sys.executable, "-c", code], env=portal.environment, cwd=folder, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout
