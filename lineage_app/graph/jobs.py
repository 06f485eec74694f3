"""The jobs behind edges, as a reader may see them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.contrib.postgres.aggregates import BoolAnd
from django.db.models import Max, Min, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from lineage_app.graph.cards import Card, hidden_among
from lineage_app.graph.models import Link, Origin, Process, Run
from portal.accounts.viewer import Viewer
from portal.db.rows import ids_text, rows_of

_MOST_WRITERS = 20
_DOTTED = re.compile(r"(?<![\w-])[\w-]++(?:\s*+[.:]\s*+[\w*-]++)++")
_LAST_STATES = """
    SELECT DISTINCT ON (target_id) target_id, run.state
    FROM (
        SELECT DISTINCT target_id, process_id FROM lineage_app_link
        WHERE target_id = ANY(%s::bigint[]) AND retired_at IS NULL
    ) link, LATERAL (
        SELECT state, started_at FROM lineage_app_run WHERE process_id = link.process_id
        ORDER BY started_at DESC LIMIT 1
    ) run
    ORDER BY target_id, run.started_at DESC
"""


@dataclass
class Writer:
    process: Process
    first_seen: datetime | None
    last_seen: datetime | None
    is_retired: bool
    runs: list[Run]


def is_visible(process: Process, viewer: Viewer) -> bool:
    """Its name and its SQL may give away any table that it touches."""
    if viewer.sees_every_scope:
        return True
    ends = {end for pair in process.links.values_list("source", "target") for end in pair}
    for inputs, outputs in process.runs.values_list("inputs", "outputs")[:50]:
        ends.update(inputs, outputs)
    is_of_a_project = process.origin in (Origin.DBT, Origin.DATAFORM)
    source = f"{process.origin}-{process.namespace}" if is_of_a_project else process.namespace
    words = "\n".join([process.name, process.sql, *process.notes])
    return not (
        hidden_among(ends, viewer)
        or f"source:{source}" in viewer.hidden_scope_keys
        or names_hidden(words, viewer)
    )


def names_hidden(text: str, viewer: Viewer) -> bool:
    """Says whether it names a table of a hidden dataset or project.

    A script touches more than its links show.
    """
    if viewer.sees_every_scope:
        return False
    starts: set[tuple[str, ...]] = set()
    for kind, _, name in (key.partition(":") for key in viewer.hidden_scope_keys):
        parts = tuple(re.split("[.:]", name))
        # SQL may leave a dataset's project out.
        starts |= {parts, parts[-1:]} if kind == "bigquery" else {parts}
    lengths = {len(each) for each in starts}
    named = (tuple(re.findall(r"[\w*-]+", each)) for each in set(_DOTTED.findall(text.replace("`", ""))))
    return any(parts[:length] in starts for parts in named for length in lengths)


def visible_jobs(viewer: Viewer) -> QuerySet[Process]:
    """Returns the jobs to list. Someone from whom anything is hidden finds jobs through their tables."""
    return Process.objects.all() if viewer.sees_every_scope else Process.objects.none()


def with_status(processes: QuerySet[Process]) -> QuerySet[Process]:
    # With EXISTS, PostgreSQL would read all links for one page of jobs.
    links = Link.objects.filter(process=OuterRef("pk")).values("process")
    all_retired = links.annotate(every=BoolAnd(Q(retired_at__isnull=False))).values("every")
    return processes.annotate(is_retired=Coalesce(Subquery(all_retired), False))


def writers_of(
    card: Card, viewer: Viewer, *, with_retired: bool = False, until: datetime | None = None
) -> list[Writer]:
    """The one that ran or was seen last comes first."""
    links = Link.objects.filter(Q() if with_retired else Q(retired_at=None), target=card.id).values("process")
    seen = links.annotate(first=Min("first_seen"), last=Max("last_seen")).order_by("-last")[:_MOST_WRITERS]
    times = {each["process"]: (each["first"], each["last"]) for each in seen}
    runs = Run.objects.filter(Q(started_at__lte=until) if until else Q(), outputs__contains=[card.id])
    # A load has no link.
    loading = set(runs.order_by("-started_at").values_list("process", flat=True)[:_MOST_WRITERS])
    writers = [
        Writer(each, *times.get(each.pk, (None, None)), each.is_retired, list(runs.filter(process=each)[:5]))  # type: ignore[attr-defined]
        for each in with_status(Process.objects.filter(pk__in={*times, *loading}))
        if is_visible(each, viewer) and (with_retired or not each.is_retired)  # type: ignore[attr-defined]
    ]
    return sorted(
        writers,
        key=lambda each: (bool(each.runs), each.runs[0].started_at if each.runs else each.last_seen),
        reverse=True,
    )


def last_states(ids: Iterable[int]) -> dict[int, str]:
    """Returns for each node the state of the run that started last among the jobs that write it."""
    return dict(rows_of(_LAST_STATES, [ids_text(ids)]))
