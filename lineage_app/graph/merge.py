"""How claims change links, and how links make an edge. The order in which claims come does not matter."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from lineage_app.graph.facts import Claim, Columns
from lineage_app.graph.models import OBSERVING
from lineage_app.graph.rows import EdgeRow, LinkRow


def latest(*moments: datetime | None) -> datetime | None:
    return max(filter(None, moments), default=None)


def _by_source(flows: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    columns = defaultdict(list)
    for source, target in sorted(flows):
        columns[source].append(target)
    return dict(columns)


def restate(link: LinkRow, claim: Claim, columns: Columns | None) -> None:
    link.first_seen = min(link.first_seen, claim.since or claim.at)
    link.last_seen = max(link.last_seen, claim.at)
    if link.retired_at and link.retired_at <= claim.at:
        link.retired_at = None
    if claim.replaces != "none":
        link.whole_at = latest(link.whole_at, claim.at)
    stated_at = claim.columns_at or claim.at
    if columns is not None and stated_at == latest(link.columns_at, stated_at):
        link.columns, link.indirect = _by_source(columns.flows), sorted(columns.indirect)
        link.is_complete, link.columns_at = columns.is_complete, stated_at


def outdated(links: list[LinkRow], whole_at: datetime | None) -> list[LinkRow]:
    """Retires and returns those links of one process that a later, whole statement has left out."""
    replaced_at: dict[int, datetime | None] = {}
    for link in links:
        replaced_at[link.target_id] = latest(replaced_at.get(link.target_id), link.whole_at, whole_at)
    retired = []
    for link in links:
        if not link.retired_at and (at := replaced_at[link.target_id]) and link.last_seen < at:
            link.retired_at = at
            retired.append(link)
    return retired


def _is_an_echo(link: LinkRow, withdrawn: list[LinkRow]) -> bool:
    """Google remembers for a month what a model read before it was rewritten. That must not keep the edge."""
    return link.origin in OBSERVING and any(
        each.origin != link.origin and each.retired_at and link.last_seen < each.retired_at
        for each in withdrawn
    )


def edge_of(links: list[LinkRow], target_gone_at: datetime | None) -> EdgeRow:
    withdrawn = [each for each in links if each.retired_at]
    withdrawn_at = latest(*(each.retired_at for each in withdrawn))
    current = [each for each in links if not each.retired_at and not _is_an_echo(each, withdrawn)]
    last_seen, telling = max(each.last_seen for each in links), current or links
    is_gone = target_gone_at and target_gone_at > last_seen
    origins = sorted({each.origin for each in telling})
    columns = _by_source(
        {(source, one) for each in telling for source, targets in each.columns.items() for one in targets}
    )
    # Origins tell of the same jobs, so one that knows every column is enough.
    is_complete = any(all(each.is_complete for each in telling if each.origin == one) for one in origins)
    return EdgeRow(
        links[0].source_id,
        links[0].target_id,
        origins,
        min(each.first_seen for each in links),
        last_seen,
        withdrawn_at if not current else target_gone_at if is_gone else None,
        columns,
        sorted({name for each in telling for name in each.indirect}),
        is_complete,
        is_complete and not columns,
    )
