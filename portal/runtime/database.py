"""Brings the database's tables up to date."""

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from portal.db.locks import Lock
from portal.errors import PortalError


def migrate(*, shared_too: bool) -> None:
    """Others may still run an older release on a named server, so only `up` upgrades that one."""
    executor = MigrationExecutor(connection)
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    if executor.loader.applied_migrations and not (settings.PORTAL_PRIVATE_DATABASE or shared_too):
        raise PortalError("The database is from an older release.", remedy="Run `portal migrate`.")
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [Lock.MIGRATION.value])
        try:
            call_command("migrate", interactive=False, verbosity=0)
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [Lock.MIGRATION.value])
