import subprocess
import sys

from django.core.management import get_commands

from portal.home import ASSETS


def test_help_lists_every_command_of_the_portal_and_few_of_djangos():
    said = subprocess.check_output([sys.executable, ASSETS / "manage.py"], text=True)
    listed = {line.split()[0] for line in said.splitlines() if line.startswith("  ")}
    own = {name for name, app in get_commands().items() if app == "portal" or app.endswith("_app")}
    assert listed == own | {"changepassword", "migrate"}
