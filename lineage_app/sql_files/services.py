"""Stores traced SQL files. A folder is all of its files, so one that has gone is retired."""

from django.db import transaction
from django.utils import timezone

from lineage_app.graph import services
from lineage_app.graph.facts import Claim, ProcessFacts, flows_in, notes_on
from lineage_app.graph.models import Origin, Process
from lineage_app.graph.names import fqn_in_sql, fqn_of_table, is_whole
from lineage_app.sql_files.scripts import Script
from lineage_app.tracing import Trace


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
    services.record(claims)
    folders = {name or script.folder for script, _ in traced if script.folder}
    ours = Process.objects.filter(origin=Origin.SQL, namespace__in=folders)
    services.retire(ours.exclude(key__in=[each.process.key for each in claims]), now)
    written = {fqn_in_sql(table) for _, trace in traced for table in trace.written}
    dropped = {fqn_of_table(table) for _, trace in traced for table in trace.dropped} - written
    services.note_dropped(dict.fromkeys(filter(is_whole, dropped), now))
    return len({pair for each in claims for pair in each.flows})
