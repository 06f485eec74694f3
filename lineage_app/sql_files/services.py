"""Stores traced SQL files. A folder is all of its files, so one that has gone is retired."""

from collections import Counter

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from lineage_app.graph import services
from lineage_app.graph.facts import Claim, ProcessFacts, flows_in, notes_on
from lineage_app.graph.models import Link, Origin, Process
from lineage_app.graph.names import fqn_in_sql, fqn_of_table, is_whole
from lineage_app.graph.nodes import known_node_ids
from lineage_app.sql_files.scripts import Script
from lineage_app.tracing import Trace
from portal.errors import PortalError


@transaction.atomic
def save_traces(traced: list[tuple[Script, Trace]], name: str = "") -> int:
    """`name` stands for the folder's. Returns the number of links."""
    now, claims = timezone.now(), []
    for script, trace in traced:
        namespace = name or script.folder
        identity = "" if namespace else ascii(str(script.path.resolve()))
        claim = Claim(ProcessFacts(Origin.SQL, namespace, script.name, identity), now, flows_in(trace))
        # What could not be read may still hold the links that it held.
        claim.replaces = "none" if trace.unparsed or script.problem else "all"
        claim.sql, claim.notes = None if script.problem else script.sql, notes_on(trace)
        claims.append(claim)
    folders = {name or script.folder for script, _ in traced if script.folder}
    if twice := [each for each, count in Counter(claim.process for claim in claims).items() if count > 1]:
        raise PortalError(
            f"Two files would be saved as {twice[0].namespace}/{twice[0].name}.",
            remedy="Save each folder by itself, with a --name of its own.",
        )
    for folder in () if name else sorted(folders):
        _check_is_the_same_folder(folder, [each for each in claims if each.process.namespace == folder])
    services.record(claims)
    ours = Process.objects.filter(origin=Origin.SQL, namespace__in=folders)
    services.retire(ours.exclude(key__in=[each.process.key for each in claims]), now)
    written = {fqn_in_sql(table) for _, trace in traced for table in trace.written}
    dropped = {fqn_of_table(table) for _, trace in traced for table in trace.dropped} - written
    services.note_dropped(dict.fromkeys(filter(is_whole, dropped), now))
    return len({pair for each in claims for pair in each.flows})


def _check_is_the_same_folder(folder: str, claims: list[Claim]) -> None:
    """Many projects call their folder sql, and saving one must not retire the links of another."""
    stored = Link.objects.filter(origin=Origin.SQL, process__namespace=folder, retired_at=None)
    targets = known_node_ids({target for each in claims for _, target in each.flows}).values()
    shared = Q(process__key__in=[each.process.key for each in claims]) | Q(target__any=list(targets))
    if stored.exists() and not stored.filter(shared).exists():
        raise PortalError(
            f"The portal has another folder called {folder}, with other files and tables. Nothing was saved.",
            remedy=f"Give this one a --name of its own, or replace that one with --name {folder}.",
        )
