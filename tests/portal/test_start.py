"""A command starts without the libraries that only pages and workers use."""

import subprocess
import sys

from tests.helpers import ROOT

SLOW_TO_IMPORT = {"duckdb", "markdown_it", "numpy", "pyarrow", "rest_framework.fields", "rich", "sqlglot"}


def test_a_command_imports_no_slow_library_before_it_needs_one():
    program = "import sys, portal.cli; portal.cli.start_django(); import portal.commands; print(*sys.modules)"
    ran = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert SLOW_TO_IMPORT & set(ran.stdout.split()) == set()
