"""For tests of saved scans."""

import io
import tempfile
from pathlib import Path

import yaml
from django.core.management import call_command

from portal.errors import PortalError
from quality_app.runs.services import start_run
from quality_app.scans.models import Scan
from tests.catalog_app.lakes.helpers import write
from tests.helpers import command, run_jobs

TABLE = "lake.shop.orders"


def scan_file(*rules, name="orders-dq", table=TABLE, spec=None, **more):
    return {"name": name, "table": table, **more, "dataQualitySpec": {"rules": list(rules), **(spec or {})}}


def outcome_of(*arguments):
    """A command's exit code, and all that it prints."""
    out = io.StringIO()
    try:
        call_command(*map(str, arguments), stdout=out, stderr=out)
    except PortalError as error:
        return 2, f"{out.getvalue()}{error}"
    except SystemExit as ending:
        return ending.code, out.getvalue()
    return 0, out.getvalue()


def try_to_apply(*documents, options=()):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scan.yaml").write_text(yaml.safe_dump_all(documents, sort_keys=False))
        return outcome_of("apply", folder, *options)


def apply(*documents, options=()):
    code, said = try_to_apply(*documents, options=options)
    assert code == 0, said
    return said


def add_lake(root, **tables):
    """Each is a table in the zone shop."""
    write(root, {f"shop/{name}/part-0.parquet": columns for name, columns in tables.items()})
    command("source", "add-files", "lake", root)
    command("sync", "lake")
    return root


def saved(name="orders-dq"):
    return Scan.objects.live().get(name=name)


def run_now(name="orders-dq", **options):
    run = start_run(saved(name), **options)
    run_jobs()
    run.refresh_from_db()
    return run
