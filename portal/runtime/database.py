"""Brings the database's tables up to date."""

import importlib.util
import pkgutil

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from portal.db.locks import Lock
from portal.errors import PortalError


def _migrations_on_disk() -> set[tuple[str, str]]:
    """Lists them by app and name. Importing them all would slow down every command."""
    packages = {
        each.label: importlib.util.find_spec(f"{each.name}.migrations") for each in apps.get_app_configs()
    }
    return {
        (label, module.name)
        for label, package in packages.items()
        if package
        for module in pkgutil.iter_modules(package.submodule_search_locations)
    }


def migrate(*, shared_too: bool) -> None:
    """Others may still run an older release on a named server, so only `up` upgrades that one."""
    if _migrations_on_disk() <= MigrationRecorder(connection).applied_migrations().keys():
        return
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
